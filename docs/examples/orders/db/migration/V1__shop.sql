create table product (
  sku text primary key,
  name text not null,
  price numeric(10, 2) not null,
  stock integer not null constraint stock_not_negative check (stock >= 0)
);

create table customer_order (
  id bigint generated always as identity primary key,
  email text not null,
  sku text not null constraint known_product references product,
  quantity integer not null,
  total numeric(12, 2) not null
);

create table loyalty (
  email text primary key,
  points bigint not null
);

insert into product values ('tea', 'Sencha, 100 g', 8.90, 100), ('pot', 'Teapot', 42.00, 1);
