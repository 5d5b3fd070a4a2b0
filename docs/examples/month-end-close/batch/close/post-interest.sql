-- Both statements take effect for a row, or neither does.
insert into interest_posting (period_end, account_id, journal_no, amount)
values (/* batch.businessDate */ '2027-01-31', /* row.account_id */ 1, /* journalNo */ 1, /* row.amount */ 0.00);

update account
set    balance = balance + /* row.amount */ 0.00
where  id = /* row.account_id */ 1;
