import * as z from 'zod';
import { codes } from '../../adapters/errors/codes.ts';
import type { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { AppFolder } from '../../adapters/files/app-folder.ts';
import type { HolidayTable } from '../../adapters/store/holidays.ts';
import type { NamedCalendar } from '../../streams/calendar/calendar.ts';
import { type Weekday, weekdays } from '../../streams/time/dates.ts';
import { type Finding, Findings } from '../app/findings.ts';
import { expressionText, mapping, validate } from '../app/schema-parts.ts';
import { Site } from '../app/site.ts';
import { MAX_DOCUMENT_MIB, MISNAMED_YAML, YAML_NAME, YamlDocument } from '../app/yaml-document.ts';
import { readIsoDate } from '../inputs/business-date.ts';

const IDENTIFIER = /^[a-z_]\w*$/i;

const calendarSchema = mapping({
  weekend: z.array(expressionText).optional(),
  holidays: mapping({
    dates: z.array(expressionText).nullish(),
    source: mapping({ table: z.string(), date: z.string(), calendar: z.string().optional() }).optional(),
  }).nullish(),
});

const fileSchema = mapping({
  version: z.literal('tesseraql/v1'),
  calendars: z.record(z.string(), calendarSchema.nullable()),
});

// A calendar called `holidays` is a line that has lost its indentation, and its neighbour is then incomplete.
const INNER_KEYS = ['weekend', 'holidays', 'dates', 'source'];

/** What a file that has a fault must still be for its sound calendars to be trusted. */
const outlineSchema = fileSchema.extend({
  calendars: z.record(
    z.string().refine((name) => !INNER_KEYS.includes(name)),
    z.unknown(),
  ),
});

/** With a `source`, its holidays are read when they are needed. */
export interface DeclaredCalendar extends NamedCalendar {
  readonly source: HolidayTable | undefined;
}

function loadCalendar(
  name: string,
  { weekend = ['saturday', 'sunday'], holidays }: z.infer<typeof calendarSchema>,
  site: Site,
): DeclaredCalendar {
  const { dates, source } = holidays ?? {};
  const days = weekend.map((day) => day.trim().toLowerCase() as Weekday);
  for (const [i, day] of days.entries()) {
    if (!weekdays.includes(day))
      site.at('weekend', i).error(codes.badCalendar, `'${weekend[i]}' is not one of ${weekdays.join(', ')}.`);
  }
  if (weekdays.every((day) => days.includes(day)))
    site.at('weekend').error(codes.badCalendar, 'The weekend leaves no business day.');
  for (const [i, date] of dates?.entries() ?? []) {
    if (!readIsoDate(date.trim()))
      site.at('holidays', 'dates', i).error(codes.badCalendar, `'${date}' is not a real date written as yyyy-MM-dd.`);
  }
  if (dates && source)
    site
      .at('holidays')
      .error(codes.twoHolidayHomes, 'Holidays are either listed as dates or read from a source. Remove one.');
  for (const [key, identifier] of Object.entries(source ?? {})) {
    if (!(key === 'table' ? identifier.split('.') : [identifier]).every((part) => IDENTIFIER.test(part)))
      site
        .at('holidays', 'source', key)
        .error(codes.badCalendar, `'${identifier}' must be a plain name of letters, digits and '_'.`);
  }
  return { name, weekend: new Set(days), holidays: new Set(dates?.map((date) => date.trim())), source };
}

/** The calendars under `calendars/`. */
export class CalendarCatalogue {
  readonly #findings = new Findings();
  readonly #usable = new Map<string, DeclaredCalendar>();
  readonly #files = new Map<string, string>();
  readonly #faults = new Map<string, DaybookError | undefined>();
  /** Files that may hold more calendars than could be named, with their text if that is known. */
  readonly #unread = new Map<string, string | undefined>();

  constructor(folder: AppFolder) {
    for (const file of folder.files('calendars').filter((name) => YAML_NAME.test(name))) {
      const errorsBefore = this.#findings.errors.length;
      this.#loadFile(folder, file);
      this.#faults.set(file, this.#findings.errors[errorsBefore]);
    }
  }

  get findings(): Finding[] {
    return this.#findings.all;
  }

  get names(): string[] {
    return [...this.#files.keys()];
  }

  find(name: string): DeclaredCalendar | undefined {
    return this.#usable.get(name);
  }

  /** The first fault of the file that declares this calendar wrongly, or may. A slip must not make a monthly job run daily. */
  faultOf(name: string): DaybookError | undefined {
    if (this.#usable.has(name)) return undefined;
    const file = this.#files.get(name) ?? [...this.#unread].find(([, text]) => text?.includes(name) ?? true)?.[0];
    return file === undefined ? undefined : this.#faults.get(file);
  }

  #loadFile(folder: AppFolder, file: string): void {
    const findings = this.#findings;
    const text = findings.attempt(undefined, () => folder.read(file, MAX_DOCUMENT_MIB));
    const isLoaded = /^calendars\/[^/]+\.yml$/.test(file);
    if (!isLoaded)
      findings.error(
        codes.unloadedFile,
        file.endsWith('.yml') ? 'Nothing loads this file. Move it directly under calendars/.' : MISNAMED_YAML,
        { file },
      );
    const document =
      isLoaded && text !== undefined ? findings.attempt(undefined, () => new YamlDocument(text, file)) : undefined;
    const declared =
      document &&
      validate(fileSchema, document, findings, ([top]) =>
        top === 'calendars' ? codes.badCalendar : codes.badDocument,
      );
    // A file that has been emptied may have held any calendar.
    if (!declared) this.#unread.set(file, text?.trim() || undefined);
    const outline = declared ?? outlineSchema.safeParse(document?.data).data;
    if (!document || !outline) return;
    for (const [name, written] of Object.entries(outline.calendars)) {
      const body = calendarSchema.safeParse(written ?? {}).data;
      const site = new Site(document, findings, ['calendars', name]);
      const errorsBefore = findings.all.length;
      const other = this.#files.get(name);
      if (other !== undefined)
        site.error(codes.duplicateCalendar, `The calendar '${name}' is also declared in ${other}.`);
      const calendar = body && loadCalendar(name, body, site);
      this.#files.set(name, file);
      if (calendar && findings.all.length === errorsBefore) this.#usable.set(name, calendar);
      else this.#usable.delete(name);
    }
  }
}
