import type { Database } from '../database/database.ts';
import { raw, type Statement, sql } from '../sql/statement.ts';
import type { Cell } from '../values/value.ts';

const MAX_HOLIDAYS = 100_000;
const TIMEOUT_SECONDS = 10;

/** An app's own table of holidays. The names are plain identifiers. */
export interface HolidayTable {
  readonly table: string;
  readonly date: string;
  /** The column that says which calendar a row belongs to. */
  readonly calendar?: string | undefined;
}

async function readColumn(database: Database, select: Statement): Promise<Cell[]> {
  const [result] = await database.commit([database.dialect.limit(select, MAX_HOLIDAYS + 1)], {
    timeoutSeconds: TIMEOUT_SECONDS,
    readOnly: true,
  });
  return (result?.rows ?? []).map(([cell = null]) => cell);
}

/** The calendars that a shared table has rows for. */
export async function readCalendarNames(database: Database, { table, calendar }: HolidayTable): Promise<string[]> {
  if (calendar === undefined) return [];
  const names = await readColumn(database, sql`select distinct ${raw(calendar)} from ${raw(table)}`);
  return names.filter((name) => name !== null);
}

export async function readHolidays(database: Database, source: HolidayTable, calendarName: string): Promise<Cell[]> {
  const ofCalendar = source.calendar === undefined ? sql`` : sql` where ${raw(source.calendar)} = ${calendarName}`;
  const select = sql`select distinct ${raw(source.date)} from ${raw(source.table)}${ofCalendar}`;
  const dates = await readColumn(database, select);
  if (dates.length > MAX_HOLIDAYS) throw new RangeError(`it has more than ${MAX_HOLIDAYS} dates`);
  return dates;
}
