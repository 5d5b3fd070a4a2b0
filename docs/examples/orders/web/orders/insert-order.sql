insert into customer_order (email, sku, quantity, total)
values (
  /* params.email */ 'ada@example.com',
  /* params.sku */ 'tea',
  /* params.quantity */ 2,
  /* params.quantity */ 2 * coalesce((select price from product where sku = /* params.sku */ 'tea'), 0)
)
