update product set stock = stock + /* params.quantity */ 5 where sku = /* params.sku */ 'pot'
