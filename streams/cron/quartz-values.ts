import { type Field, fieldError, listItems, yearField } from './fields.ts';
import { ascending } from './pattern.ts';

/** Where Quartz starts to count a step such as `/4` in the year field. */
const FIRST_STEPPED_YEAR = 1970;

/** Reads a list of values, ranges and steps. */
export function readValues(text: string, field: Field): number[] {
  return ascending(listItems(text, field).flatMap((item) => readItem(item, field)));
}

/** Reads a number, or a name of at least three letters. */
export function readValue(text: string, field: Field): number {
  const nameIndex = text.length < 3 ? -1 : (field.valueNames?.findIndex((name) => startsName(text, name)) ?? -1);
  if (nameIndex >= 0) return field.min + nameIndex;
  const value = Number(text);
  if (isNumber(text) && value >= field.min && value <= field.max) return value;
  if (text === '?') throw fieldError(field, "'?' is out of place: it stands alone, in one of the two day fields");
  throw fieldError(field, `'${text}' is not ${field.expected}`);
}

function readItem(item: string, field: Field): number[] {
  const [, from = '', to, stepText] = /^(?:([^-/]+)(?:-([^-/]+))?)?(?:\/(\d+))?$/.exec(item) ?? [];
  if (from === '' && stepText === undefined) {
    throw fieldError(field, `'${item}' is not a value, a range such as 1-5 or a step such as 1/5`);
  }
  const step = Number(stepText ?? 1);
  if (to !== undefined) return readRange(from, to, step, field);

  if (step > field.max) throw fieldError(field, `the step of '${item}' is too large: it can be at most ${field.max}`);
  if (from === '' || from === '*') {
    return walk(field === yearField ? FIRST_STEPPED_YEAR : field.min, field.max, Math.max(step, 1), field);
  }
  const first = readValue(from, field);
  return walk(first, stepText === undefined ? first : field.max, step, field);
}

function readRange(from: string, to: string, step: number, field: Field): number[] {
  const first = readValue(from, field);
  const last = readValue(to, field);
  if (isNumber(from) !== isNumber(to)) throw fieldError(field, `the range '${from}-${to}' mixes a name and a number`);
  if (field === yearField && last < first) throw fieldError(field, `the range '${from}-${to}' ends before it starts`);
  return walk(first, last, step, field);
}

/** Goes round the end of the field when `last` is before `first`. A step of 0 stays on `first`, as in Quartz. */
function walk(first: number, last: number, step: number, { min, max }: Field): number[] {
  if (step === 0) return [first];
  const size = max - min + 1;
  const distance = (last - first + size) % size;
  const values: number[] = [];
  for (let moved = 0; moved <= distance; moved += step) values.push(min + ((first - min + moved) % size));
  return values;
}

function isNumber(text: string): boolean {
  return /^\d+$/.test(text);
}

function startsName(text: string, name: string): boolean {
  return name.startsWith(text.toLowerCase());
}
