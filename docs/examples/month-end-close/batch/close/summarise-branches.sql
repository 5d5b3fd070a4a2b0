insert into branch_summary (period_end, branch, accounts, interest)
select i.period_end, a.branch, count(*), sum(i.amount)
from   interest_posting i
join   account a on a.id = i.account_id
where  i.period_end = /* batch.businessDate */ '2027-01-31'
group  by i.period_end, a.branch
on conflict (period_end, branch) do update
set    accounts = excluded.accounts, interest = excluded.interest
