create table product (
  code        text primary key,
  annual_rate numeric(6, 5) not null
);

create table account (
  id           bigint primary key,
  branch       text not null,
  product_code text not null references product,
  balance      numeric(14, 2) not null,
  closed_on    date
);

create table interest_posting (
  period_end date not null,
  account_id bigint not null references account,
  journal_no bigint not null,
  amount     numeric(14, 2) not null constraint interest_is_a_credit check (amount >= 0),
  primary key (period_end, account_id)
);

create table branch_summary (
  period_end date not null,
  branch     text not null,
  accounts   integer not null,
  interest   numeric(16, 2) not null,
  primary key (period_end, branch)
);

create table statement_request (
  period_end date not null,
  account_id bigint not null references account,
  primary key (period_end, account_id)
);
