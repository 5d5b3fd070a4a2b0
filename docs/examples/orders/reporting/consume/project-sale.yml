version: tesseraql/v1
id: sales.project
kind: route
recipe: queue-consume
datasource: reporting
consume: { channel: events, topic: orders.created, idempotencyKey: event.id, startAt: earliest }
inputPolicy: { unknownFields: ignore }
input:
  orderId: { type: integer, required: true }
  sku: { required: true }
  total: { type: number, required: true }
sql: { file: project-sale.sql }
