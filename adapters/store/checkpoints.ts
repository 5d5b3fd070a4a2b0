import { createHash, randomUUID } from 'node:crypto';
import type { StepOutcome } from '../../machines/execution.ts';
import type { Database } from '../database/database.ts';
import { isFailure } from '../database/failure.ts';
import { codes } from '../errors/codes.ts';
import { DaybookError } from '../errors/daybook-error.ts';
import { guard, insertInto, joined, raw, type Statement, sql } from '../sql/statement.ts';
import {
  date,
  type Fields,
  fieldsOf,
  type JobKey,
  keyColumns,
  keyOf,
  matchesKey,
  Records,
  requireSchema,
  storable,
} from './records.ts';

const TAKEOVER_WAIT_SECONDS = 10;

export interface Position {
  readonly lastKey: string | undefined;
  readonly written: number;
  readonly skipped: number;
}

export const START: Position = { lastKey: undefined, written: 0, skipped: 0 };

/** What a run says of a step when it takes the step's checkpoint. */
export interface Claim {
  readonly key: JobKey;
  readonly businessDate: string;
  readonly stepId: string;
  /** A chunk's checkpoint belongs to its date and outlives runs. Any other step's only marks one run's commit. */
  readonly kind: 'chunk' | 'step';
  readonly ownerId: string;
  readonly lineageId: string;
  readonly params: string;
  /** What a chunk's position is a position in. */
  readonly reader: string | undefined;
}

export interface Checkpoint extends Claim, Position {
  readonly id: string;
  /** Every commit has to show this. Absent once the owner has let go or been cut off. */
  readonly token: string | undefined;
  /** Present once the step's work has all committed. */
  readonly outcome: StepOutcome | undefined;
}

export interface Skip {
  readonly stepId: string;
  readonly position: number;
  readonly rowKey: string;
  readonly message: string;
}

function idOf({ key, businessDate, stepId, kind, ownerId }: Claim): string {
  const parts = [key.app, key.jobId, key.tenant, businessDate, stepId, kind === 'step' ? ownerId : undefined];
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}

function toCheckpoint(fields: Fields): Checkpoint {
  return {
    id: String(fields.checkpoint_id),
    key: keyOf(fields),
    businessDate: String(fields.business_date),
    stepId: String(fields.step_id),
    kind: fields.kind as Claim['kind'],
    ownerId: String(fields.owner_id),
    lineageId: String(fields.lineage_id),
    params: String(fields.params),
    reader: fields.reader ?? undefined,
    token: fields.token ?? undefined,
    lastKey: fields.last_key ? JSON.parse(fields.last_key) : undefined,
    written: Number(fields.written_rows),
    skipped: Number(fields.skipped_rows),
    outcome: fields.outcome ? JSON.parse(fields.outcome) : undefined,
  };
}

/** The progress of steps, kept in the database that they write to. */
export class Checkpoints {
  readonly database: Database;
  readonly #records: Records;
  readonly #table: Statement;
  readonly #skipsTable: string;

  static async open(database: Database): Promise<Checkpoints> {
    const [result] = await new Records(database).write([database.dialect.currentSchema]);
    return new Checkpoints(database, requireSchema(database, result));
  }

  // Qualified, because these statements share a transaction with users' SQL, which may change the search path.
  private constructor(database: Database, schema: string) {
    this.database = database;
    this.#records = new Records(database);
    this.#table = raw(`${schema}.tql_job_checkpoint`);
    this.#skipsTable = `${schema}.tql_job_skips`;
  }

  async ofJob(key: JobKey): Promise<Checkpoint[]> {
    return (await this.#records.select(sql`select * from ${this.#table} where ${matchesKey(key)}`)).map(toCheckpoint);
  }

  async find(claim: Claim): Promise<Checkpoint | undefined> {
    return (await this.#records.select(this.#selectOne(idOf(claim)))).map(toCheckpoint)[0];
  }

  /** Creates a checkpoint, or adopts `released` if that is still as it was. Undefined if another run was quicker. */
  async take(claim: Claim, released?: Checkpoint): Promise<Checkpoint | undefined> {
    const id = idOf(claim);
    const token = randomUUID();
    const { now } = this.database.dialect;
    const statements = released
      ? [
          guard(sql`update ${this.#table} set owner_id = ${claim.ownerId}, token = ${token}, updated_at = ${now}
            where checkpoint_id = ${id} and owner_id = ${released.ownerId} and token is null`),
        ]
      : [
          insertInto(String(this.#table.parts[0]), {
            checkpoint_id: id,
            ...keyColumns(claim.key),
            business_date: date(claim.businessDate),
            step_id: claim.stepId,
            kind: claim.kind,
            owner_id: claim.ownerId,
            lineage_id: claim.lineageId,
            token,
            params: claim.params,
            reader: claim.reader,
            written_rows: 0,
            skipped_rows: 0,
            updated_at: now,
          }),
          sql`delete from ${raw(this.#skipsTable)} where lineage_id = ${claim.lineageId} and step_id = ${claim.stepId}`,
        ];
    const results = await this.#records.tryWrite([...statements, this.#selectOne(id)]);
    const taken = results ? fieldsOf(results.at(-1)).map(toCheckpoint)[0] : await this.find(claim);
    return taken?.token === token ? taken : undefined;
  }

  /**
   * The statements that commit with a step's work. They fail, and the work with them, unless `held` is still held
   * and stands where it says.
   */
  advance(
    held: Checkpoint,
    to: Position & { outcome?: StepOutcome | undefined },
    skips: readonly Skip[] = [],
  ): Statement[] {
    const { now } = this.database.dialect;
    const assignments = [
      // As JSON, so that an empty key is not mistaken for none.
      sql`last_key = ${JSON.stringify(to.lastKey)}, written_rows = ${to.written}, skipped_rows = ${to.skipped}`,
      sql`outcome = ${JSON.stringify(to.outcome)}, updated_at = ${now}`,
    ];
    return [
      guard(
        sql`update ${this.#table} set ${joined(assignments)} 
          where checkpoint_id = ${held.id} and token = ${held.token} and written_rows = ${held.written}`,
      ),
      ...skips.map((skip) =>
        insertInto(this.#skipsTable, {
          lineage_id: held.lineageId,
          step_id: skip.stepId,
          row_position: skip.position,
          execution_id: held.ownerId,
          row_key: storable(skip.rowKey),
          message: storable(skip.message),
          created_at: now,
        }),
      ),
    ];
  }

  /** Ends the transactions that an execution still has open here, and with them its row locks. */
  endSessionsOf(executionId: string): Promise<string[]> {
    return this.#records.retrying(() =>
      this.database.bookkeeping.use((connection) => connection.endSessions(executionId)),
    );
  }

  /**
   * Takes the token away, so that its owner commits nothing more, and returns what it had committed. The update
   * waits for a commit that is under way. Undefined if the checkpoint is no longer that owner's.
   */
  async revoke(
    { id, ownerId, stepId }: Checkpoint,
    { endSessions }: { endSessions: boolean },
  ): Promise<Checkpoint | undefined> {
    const survivors = endSessions ? await this.endSessionsOf(ownerId) : [];
    const stalled = (cause?: unknown): DaybookError =>
      new DaybookError(
        codes.stalledOwner,
        `Execution ${ownerId} has ended, but still has a transaction open for step '${stepId}' in datasource ` +
          `'${this.database.name}'${survivors.length > 0 ? `, on ${survivors.join(' and ')}` : ''}. End that connection, then run again.`,
        { cause },
      );
    try {
      const revocation = sql`update ${this.#table} set token = null where checkpoint_id = ${id} and owner_id = ${ownerId}`;
      const results = await this.#records.write([revocation, this.#selectOne(id)], {
        timeoutSeconds: TAKEOVER_WAIT_SECONDS,
      });
      return fieldsOf(results.at(-1))
        .map(toCheckpoint)
        .find((checkpoint) => checkpoint.ownerId === ownerId);
    } catch (error) {
      throw error instanceof DaybookError && isFailure(error.cause, 'timeout') ? stalled(error) : error;
    }
  }

  async remove({ id, ownerId }: Checkpoint): Promise<void> {
    await this.#records.write([sql`delete from ${this.#table} where checkpoint_id = ${id} and owner_id = ${ownerId}`]);
  }

  /** The rows that a run and its resumptions have skipped. */
  async skips(lineageId: string, stepId: string, limit: number): Promise<(Skip & { atMs: number })[]> {
    const { dialect } = this.database;
    const select = sql`select row_position, row_key, message, ${dialect.epochMs(raw('created_at'))} as at_ms
      from ${raw(this.#skipsTable)} where lineage_id = ${lineageId} and step_id = ${stepId} order by row_position`;
    return (await this.#records.select(dialect.limit(select, limit))).map((fields) => ({
      stepId,
      position: Number(fields.row_position),
      rowKey: fields.row_key ?? '',
      message: String(fields.message),
      atMs: Number(fields.at_ms),
    }));
  }

  #selectOne(id: string): Statement {
    return sql`select * from ${this.#table} where checkpoint_id = ${id}`;
  }
}
