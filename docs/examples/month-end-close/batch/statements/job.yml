version: tesseraql/v1
id: ledger.statements
kind: job
recipe: batch-pipeline

trigger:
  after: ledger.close

pipeline:
  - id: request
    chunk:
      reader: { sql: { file: credited-accounts.sql } }
      writer: { sql: { file: request-statement.sql } }
      key: account_id
      batch: true
