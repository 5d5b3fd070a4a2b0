import { randomUUID } from 'node:crypto';
import type { StepOutcome } from '../../machines/execution.ts';
import type { Database } from '../database/database.ts';
import { isFailure } from '../database/failure.ts';
import { codes } from '../errors/codes.ts';
import { DaybookError } from '../errors/daybook-error.ts';
import { guard, insertInto, joined, raw, type Statement, sql } from '../sql/statement.ts';
import {
  date,
  digest,
  type Fields,
  fieldsOf,
  type JobKey,
  keyColumns,
  keyOf,
  matchesKey,
  Records,
  requireSchema,
} from './records.ts';
import { Skips } from './skips.ts';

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

/** The keys after `after`, up to and including `upTo`. For a spool they are row numbers. */
export interface KeyRange {
  readonly after?: string | undefined;
  readonly upTo?: string | undefined;
}

export interface Checkpoint extends Claim, Position {
  readonly id: string;
  /** Every commit has to show this. Absent once the owner has let go or been cut off. */
  readonly token: string | undefined;
  /** Present once the step's work has all committed. */
  readonly outcome: StepOutcome | undefined;
  /** 0 for the step as a whole, whose counts are the sums of its partitions' if it has any. */
  readonly partition: number;
  readonly range: KeyRange | undefined;
  readonly partitions: readonly Checkpoint[];
}

function idOf({ key, businessDate, stepId, kind, ownerId }: Claim): string {
  return digest(key.app, key.jobId, key.tenant, businessDate, stepId, kind === 'step' ? ownerId : undefined);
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
    partition: Number(fields.partition_number),
    range: fields.key_range ? JSON.parse(fields.key_range) : undefined,
    partitions: [],
  };
}

function toCheckpoints(rows: readonly Fields[]): Checkpoint[] {
  const all = rows.map(toCheckpoint).sort((a, b) => a.partition - b.partition);
  return all
    .filter(({ partition }) => partition === 0)
    .map((whole) => {
      const partitions = all.filter(({ id, partition }) => id === whole.id && partition > 0);
      const sum = (count: 'written' | 'skipped'): number =>
        partitions.reduce((total, part) => total + part[count], whole[count]);
      return { ...whole, partitions, written: sum('written'), skipped: sum('skipped') };
    });
}

/** The progress of steps, kept in the database that they write to. */
export class Checkpoints {
  readonly database: Database;
  readonly skips: Skips;
  readonly #records: Records;
  readonly #table: Statement;

  static async open(database: Database): Promise<Checkpoints> {
    const [result] = await new Records(database).write([database.dialect.currentSchema]);
    return new Checkpoints(database, requireSchema(database, result));
  }

  // Qualified, because these statements share a transaction with users' SQL, which may change the search path.
  private constructor(database: Database, schema: string) {
    this.database = database;
    this.#records = new Records(database);
    this.#table = raw(`${schema}.tql_job_checkpoint`);
    this.skips = new Skips(this.#records, schema);
  }

  async ofJob(key: JobKey): Promise<Checkpoint[]> {
    return toCheckpoints(await this.#records.select(sql`select * from ${this.#table} where ${matchesKey(key)}`));
  }

  async find(claim: Claim): Promise<Checkpoint | undefined> {
    return toCheckpoints(await this.#records.select(this.#selectOne(idOf(claim))))[0];
  }

  /** Creates a checkpoint, or adopts `released` if that is still as it was. Undefined if another run was quicker. */
  async take(claim: Claim, released?: Checkpoint): Promise<Checkpoint | undefined> {
    const id = idOf(claim);
    const token = randomUUID();
    const { now } = this.database.dialect;
    const adoption = sql`update ${this.#table} set owner_id = ${claim.ownerId}, token = ${token}, updated_at = ${now}
      where checkpoint_id = ${id} and owner_id = ${released?.ownerId} and token is null`;
    // A step that starts over forgets its skips. One that only mends them does not.
    const forgetting = claim.kind === 'chunk' ? [this.skips.forgetting(claim.lineageId, claim.stepId)] : [];
    const statements = released
      ? [guard(sql`${adoption} and partition_number = 0`), adoption]
      : [this.#insert(claim, token, 0), ...forgetting];
    const results = await this.#records.tryWrite([...statements, this.#selectOne(id)]);
    const taken = results ? toCheckpoints(fieldsOf(results.at(-1)))[0] : await this.find(claim);
    return taken?.token === token ? taken : undefined;
  }

  /** Gives a checkpoint that has no progress a partition for each range. Undefined if it is no longer held. */
  async split(held: Checkpoint, ranges: readonly KeyRange[]): Promise<Checkpoint | undefined> {
    await this.#records.tryWrite([
      this.advance(held, START),
      ...ranges.map((range, i) => this.#insert(held, held.token, i + 1, range)),
    ]);
    const found = await this.find(held);
    return found?.token === held.token ? found : undefined;
  }

  /** Commits with a step's work. It fails, and the work with it, unless `held` is still held and stands where it says. */
  advance(held: Checkpoint, to: Position & { outcome?: StepOutcome | undefined }): Statement {
    const assignments = [
      // As JSON, so that an empty key is not mistaken for none.
      sql`last_key = ${JSON.stringify(to.lastKey)}, written_rows = ${to.written}, skipped_rows = ${to.skipped}`,
      sql`outcome = ${JSON.stringify(to.outcome)}, updated_at = ${this.database.dialect.now}`,
    ];
    return guard(sql`update ${this.#table} set ${joined(assignments)} where checkpoint_id = ${held.id}
      and partition_number = ${held.partition} and token = ${held.token} and written_rows = ${held.written}`);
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
      // The second finds the partitions of a split that the first had to wait for.
      const results = await this.#records.write([revocation, revocation, this.#selectOne(id)], {
        timeoutSeconds: TAKEOVER_WAIT_SECONDS,
      });
      return toCheckpoints(fieldsOf(results.at(-1))).find((checkpoint) => checkpoint.ownerId === ownerId);
    } catch (error) {
      const cause = error instanceof DaybookError ? error.cause : undefined;
      throw isFailure(cause, 'timeout') || isFailure(cause, 'contention') ? stalled(error) : error;
    }
  }

  async remove({ id, ownerId }: Checkpoint): Promise<void> {
    await this.#records.write([sql`delete from ${this.#table} where checkpoint_id = ${id} and owner_id = ${ownerId}`]);
  }

  #insert(claim: Claim, token: string | undefined, partition: number, range?: KeyRange): Statement {
    return insertInto(String(this.#table.parts[0]), {
      checkpoint_id: idOf(claim),
      partition_number: partition,
      ...keyColumns(claim.key),
      business_date: date(claim.businessDate),
      step_id: claim.stepId,
      kind: claim.kind,
      owner_id: claim.ownerId,
      lineage_id: claim.lineageId,
      token,
      params: claim.params,
      reader: claim.reader,
      key_range: JSON.stringify(range),
      written_rows: 0,
      skipped_rows: 0,
      updated_at: this.database.dialect.now,
    });
  }

  #selectOne(id: string): Statement {
    return sql`select * from ${this.#table} where checkpoint_id = ${id}`;
  }
}
