insert into loyalty (email, points) values (/* params.email */ 'ada@example.com', floor(/* params.total */ 17.80))
on conflict (email) do update set points = loyalty.points + excluded.points
