select account_id
from   interest_posting
where  period_end = /* batch.businessDate */ '2027-01-31'
/*%if chunk.after != null */
and    account_id > /* chunk.after */ 0
/*%end*/
order  by account_id
