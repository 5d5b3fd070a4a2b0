import type { Result } from '../../database/port.ts';
import { joined, raw, type Statement, sql } from '../../sql/statement.ts';
import { Exact } from '../../values/value.ts';
import { instantAt, type Records } from '../records.ts';

// An id has its publisher's time, which may differ from the database's.
const CLOCK_SLACK_MS = 24 * 3_600_000;

/** Runs statements, in a transaction of their own or in one that is open. */
export type Run = (statements: readonly Statement[]) => Promise<Result[]>;

/** What operators narrow messages by, in the outbox and in the log alike. */
export interface MessageFilter {
  readonly id?: string | undefined;
  readonly key?: string | undefined;
  readonly tenant?: string | undefined;
  readonly sinceMs?: number | undefined;
  /** Exclusive. */
  readonly untilMs?: number | undefined;
}

export const uuid = (id: string): Exact => new Exact('uuid', id);

export function allOf(...conditions: readonly (Statement | false | undefined)[]): Statement {
  return joined([raw('1 = 1'), ...conditions.filter((condition) => condition)], ' and ');
}

export function matching({ id, key, tenant, sinceMs, untilMs }: MessageFilter, timeColumn: string): Statement {
  return allOf(
    id !== undefined && sql`event_id = ${uuid(id)}`,
    key !== undefined && sql`msg_key = ${key}`,
    tenant !== undefined && sql`tenant_id = ${tenant}`,
    sinceMs !== undefined && sql`${raw(timeColumn)} >= ${instantAt(sinceMs)}`,
    untilMs !== undefined && sql`${raw(timeColumn)} < ${instantAt(untilMs)}`,
  );
}

/** Lets a listing find a period by the index on ids, which start with their time. No index has the time itself. */
export function nearPeriod({ sinceMs, untilMs }: MessageFilter): Statement {
  const firstIdAt = (ms: number): Exact => {
    const time = Math.max(0, ms).toString(16).padStart(12, '0');
    return uuid(`${time.slice(0, 8)}-${time.slice(8)}-0000-0000-000000000000`);
  };
  return allOf(
    sinceMs !== undefined && sql`event_id >= ${firstIdAt(sinceMs - CLOCK_SLACK_MS)}`,
    untilMs !== undefined && sql`event_id < ${firstIdAt(untilMs + CLOCK_SLACK_MS)}`,
  );
}

/** Rounded down, so that a message is found again with its own time as `sinceMs`. */
export function flooredMs(records: Records, timeColumn: string): Statement {
  return records.ms(records.database.dialect.plusMs(raw(timeColumn), raw('-0.5')));
}

/** `tql_publish` names no app, so its events count as those of each app that declares their channel. */
export function publishedBy(app: string, isOwnChannel: Statement): Statement {
  return sql`(app_name = ${app} or (app_name is null and ${isOwnChannel}))`;
}
