insert into product (code, annual_rate)
values ('EASY', 0.01250), ('NOTICE', 0.02400), ('FIXED', 0.03850);

insert into account (id, branch, product_code, balance, closed_on)
select n,
       (array['Harbour', 'Market', 'Northgate', 'Riverside', 'Station'])[1 + n % 5],
       (array['EASY', 'EASY', 'NOTICE', 'FIXED'])[1 + n % 4],
       (n * 7919 % 4000000) / 100.0 + 25,
       case when n % 20 = 0 then date '2026-11-30' end
from generate_series(1::bigint, 60000) as n;

-- A savings account should never be overdrawn. These few are, so their interest breaks a check and is skipped.
update account set balance = -balance where id % 9973 = 0;
