import { weekdays } from '../time/dates.ts';
import { FIRST_YEAR, LAST_YEAR } from './pattern.ts';

export interface Field {
  name: string;
  min: number;
  max: number;
  /** What a value may be, to finish the sentence "It is not …". */
  expected: string;
  /** The names of the values, from `min` up. */
  valueNames?: readonly string[];
}

const numeric = (name: string, min: number, max: number): Field => ({
  name,
  min,
  max,
  expected: `a number from ${min} to ${max}`,
});

export const secondField = numeric('second', 0, 59);
export const minuteField = numeric('minute', 0, 59);
export const hourField = numeric('hour', 0, 23);
export const dayOfMonthField = numeric('day-of-month', 1, 31);
export const monthField: Field = {
  ...numeric('month', 1, 12),
  expected: 'a number from 1 to 12 or a name from JAN to DEC',
  valueNames: 'january february march april may june july august september october november december'.split(' '),
};
export const quartzWeekdayField: Field = {
  ...numeric('day-of-week', 1, 7),
  expected: 'a number from 1 (Sunday) to 7 (Saturday) or a name from SUN to SAT',
  valueNames: weekdays,
};
export const unixWeekdayField: Field = {
  ...numeric('day-of-week', 0, 7),
  expected: 'a number from 0 to 7 (both are Sunday) or a name from SUN to SAT',
};
export const yearField: Field = { ...numeric('year', FIRST_YEAR, LAST_YEAR), expected: 'a year of four digits' };

export function fieldError(field: Field, problem: string): SyntaxError {
  return new SyntaxError(`In the ${field.name} field, ${problem}.`);
}

export function listItems(text: string, field: Field): string[] {
  const items = text.split(',');
  if (items.includes('')) throw fieldError(field, `'${text}' has a comma too many`);
  return items;
}
