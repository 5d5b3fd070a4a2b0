insert into statement_request (period_end, account_id)
values (/* batch.businessDate */ '2027-01-31', /* row.account_id */ 1)
on conflict do nothing
