-- An upsert, because in another database a crash can repeat a message.
insert into sale (order_id, sku, total) values (/* params.orderId */ 1, /* params.sku */ 'tea', /* params.total */ 17.80)
on conflict (order_id) do update set sku = excluded.sku, total = excluded.total
