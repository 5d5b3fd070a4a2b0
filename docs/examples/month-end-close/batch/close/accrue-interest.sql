-- One month's interest for each open account that has had none for this period.
select a.id as account_id,
       round(a.balance * p.annual_rate / 12, 2) as amount
from   account a
join   product p on p.code = a.product_code
left   join interest_posting i
       on i.account_id = a.id and i.period_end = /* batch.businessDate */ '2027-01-31'
where  a.closed_on is null
and    i.account_id is null
/*%if params.branch != null */
and    a.branch = /* params.branch */ 'Harbour'
/*%end*/
order  by a.id
