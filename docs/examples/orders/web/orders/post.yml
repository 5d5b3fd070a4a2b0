version: tesseraql/v1
id: orders.create
kind: route
recipe: command-json
# Anyone who reaches the port can order, and have a mail sent. A real shop would ask for a token.
security: { auth: public }
input:
  email: { required: true, format: email }
  sku: { required: true }
  quantity: { type: integer, required: true, min: 1, max: 100 }
steps:
  - id: order
    sql: { file: insert-order.sql, keys: [id, total] }
errors:
  constraints:
    known_product: { field: sku, code: unknown, message: There is no such product. }
# The order, its event and its mail commit together, or not at all.
publish:
  channel: events
  topic: orders.created
  key: params.email
  payload:
    orderId: steps.order.keys.id
    email: params.email
    sku: params.sku
    quantity: params.quantity
    total: steps.order.keys.total
notify:
  confirmation:
    channel: customer-mail
    payload:
      to: params.email
      orderId: steps.order.keys.id
      sku: params.sku
      quantity: params.quantity
      total: steps.order.keys.total
response:
  json:
    status: 201
    body: { id: steps.order.keys.id, total: steps.order.keys.total }
