version: tesseraql/v1
id: stock.reserve
kind: route
recipe: queue-consume
consume: { channel: events, topic: orders.created, idempotencyKey: body.orderId }
inputPolicy: { unknownFields: ignore }
input:
  orderId: { type: integer, required: true }
  sku: { required: true }
  quantity: { type: integer, required: true }
sql: { file: reserve-stock.sql }
