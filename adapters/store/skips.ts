import { guard, insertInto, raw, type Statement, sql } from '../sql/statement.ts';
import { type Records, storable } from './records.ts';

/** Names a skipped row within a run and its resumptions. */
export interface SkipId {
  readonly lineageId: string;
  readonly stepId: string;
  readonly partition: number;
  readonly position: number;
}

export interface NewSkip extends SkipId {
  readonly executionId: string;
  /** The chunk's `key` at the time, which `rowKey` is a value of. */
  readonly keyColumn: string;
  readonly rowKey: string;
  readonly message: string;
}

export interface Skip extends NewSkip {
  readonly atMs: number;
  /** The execution that has written the row after all. */
  readonly writtenBy: string | undefined;
}

const matches = ({ lineageId, stepId, partition, position }: SkipId): Statement =>
  sql`lineage_id = ${lineageId} and step_id = ${stepId} and partition_number = ${partition} and row_position = ${position}`;

/** The rows that chunks have skipped, kept beside their checkpoints. */
export class Skips {
  readonly #records: Records;
  readonly #name: string;
  readonly #table: Statement;

  constructor(records: Records, schema: string) {
    this.#records = records;
    this.#name = `${schema}.tql_job_skips`;
    this.#table = raw(this.#name);
  }

  adding(skip: NewSkip): Statement {
    return insertInto(this.#name, {
      lineage_id: skip.lineageId,
      step_id: skip.stepId,
      partition_number: skip.partition,
      row_position: skip.position,
      execution_id: skip.executionId,
      key_column: skip.keyColumn,
      row_key: storable(skip.rowKey),
      message: storable(skip.message),
      created_at: this.#records.database.dialect.now,
    });
  }

  /** Commits with the row's write, and fails if that has happened before. */
  writing(skip: SkipId, executionId: string): Statement {
    return guard(
      sql`update ${this.#table} set written_by = ${executionId} where ${matches(skip)} and written_by is null`,
    );
  }

  failingAgain(skip: SkipId, executionId: string, message: string): Statement {
    return sql`update ${this.#table} set execution_id = ${executionId}, message = ${storable(message)} where ${matches(skip)}`;
  }

  forgetting(lineageId: string, stepId: string): Statement {
    return sql`delete from ${this.#table} where lineage_id = ${lineageId} and step_id = ${stepId}`;
  }

  async forget(lineageId: string): Promise<void> {
    await this.#records.write([sql`delete from ${this.#table} where lineage_id = ${lineageId}`]);
  }

  /** In the order of the rows. With `unwritten`, only those that no later execution has written. */
  async ofStep(
    lineageId: string,
    stepId: string,
    { limit, unwritten }: { limit?: number; unwritten: boolean },
  ): Promise<Skip[]> {
    const select = sql`select s.*, ${this.#records.ms('created_at')} as at_ms from ${this.#table} s
      where lineage_id = ${lineageId} and step_id = ${stepId} ${raw(unwritten ? 'and written_by is null' : '')}
      order by partition_number, row_position`;
    const found = await this.#records.select(
      limit === undefined ? select : this.#records.database.dialect.limit(select, limit),
    );
    return found.map((fields) => ({
      lineageId,
      stepId,
      partition: Number(fields.partition_number),
      position: Number(fields.row_position),
      executionId: String(fields.execution_id),
      keyColumn: String(fields.key_column),
      rowKey: fields.row_key ?? '',
      message: String(fields.message),
      atMs: Number(fields.at_ms),
      writtenBy: fields.written_by ?? undefined,
    }));
  }
}
