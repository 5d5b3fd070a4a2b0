-- Each order is applied once, so plain arithmetic is safe. It fails while there is too little stock.
update product set stock = stock - /* params.quantity */ 2 where sku = /* params.sku */ 'tea'
