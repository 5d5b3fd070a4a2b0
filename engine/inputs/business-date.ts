import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { dateReader } from './date-pattern.ts';

export const readIsoDate = dateReader('date', 'yyyy-MM-dd');

export function parseBusinessDate(value: unknown): string {
  const date = typeof value === 'string' ? readIsoDate(value.trim()) : undefined;
  if (date) return date.text;
  const shown = typeof value === 'string' ? `'${value.slice(0, 40)}'` : 'given';
  throw new DaybookError(
    codes.badBusinessDate,
    `The business date ${shown} is not a real date written as yyyy-MM-dd, such as 2027-01-31.`,
  );
}
