version: tesseraql/v1
id: ledger.close
kind: job
recipe: batch-pipeline

input:
  branch: { type: string, description: Close one branch only }

pipeline:
  - id: journal
    sequence: interest-journal

  # The spool is a snapshot: a resumed run posts the same amounts, whatever has moved since.
  - id: accrue
    sql: { file: accrue-interest.sql, mode: query-spool }

  - id: post
    chunk:
      reader: { spool: steps.accrue.spool }
      writer:
        sql:
          file: post-interest.sql
          params: { journalNo: steps.journal.value }
      key: account_id
      onError: skip
      skipLimit: 20

  - id: summarise
    sql: { file: summarise-branches.sql, mode: update }
