version: tesseraql/v1
id: stock.add
kind: job
recipe: batch-pipeline
input:
  sku: { required: true }
  quantity: { type: integer, required: true, min: 1 }
pipeline:
  - id: add
    sql: { file: restock.sql, mode: update, expect: { rowCount: 1 } }
