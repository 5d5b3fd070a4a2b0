create table sale (
  order_id bigint primary key,
  sku text not null,
  total numeric(12, 2) not null
);
