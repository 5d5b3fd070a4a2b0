version: tesseraql/v1
id: loyalty.award
kind: route
recipe: queue-consume
consume: { channel: events, topic: orders.created, idempotencyKey: body.orderId }
inputPolicy: { unknownFields: ignore }
input:
  orderId: { type: integer, required: true }
  email: { required: true }
  total: { type: number, required: true }
sql: { file: award-points.sql }
