import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Exact } from '../../adapters/values/value.ts';
import { decimal, resultOf, whole } from './support.ts';

const context = {
  day: new Exact('date', '2027-01-31'),
  tiny: new Exact('double', '1.5e-07'),
  nan: decimal('NaN'),
  huge: decimal('1e20000'),
  long: decimal(`0.${'1'.repeat(20_000)}`),
};

test.each([
  ['0.1 + 0.2', decimal('0.3')],
  ['1.10 + 1.20', decimal('2.30')],
  ['1.10 * 1.10', decimal('1.2100')],
  ['1.5 - 1.5', decimal('0.0')],
  ['-1.5 * 0', decimal('0.0')],
  ['-1.50', decimal('-1.50')],
  ['9007199254740992 + 1', whole('9007199254740993')],
  ['9223372036854775807 + 1', decimal('9223372036854775808')],
  ['tiny * 2', decimal('0.00000030')],
  ['7 / 2', decimal('3.5')],
  ['10.00 / 4', decimal('2.50')],
  ['2 / 3', decimal('0.6666666666666667')],
  ['10000000000000005 / 10', decimal('1000000000000000')],
  ['10000000000000015 / 10', decimal('1000000000000002')],
  ['-7 % 2', whole('-1')],
  ['7 % -2', whole('1')],
  ['-7.5 % 2', decimal('-1.5')],
  ['1 + null', null],
  ['null / 0', null],
  ['-null', null],
  ["'a' + null", 'anull'],
  ["1.50 + ''", '1.50'],
  ["'on ' + day + true", 'on 2027-01-31true'],
])('%s is %o', (source, value) => {
  expect(resultOf(source, context)).toEqual(value);
});

test.each([
  ['1 / 0', 'divided by zero'],
  ['1 % 0.0', 'divided by zero'],
  ["'2' * 2", "needs a number and was given the text '2'"],
  ['true + 1', 'needs a number'],
  ['day + 1', 'needs a number and was given the date'],
  ["-'1'", 'needs a number'],
  ['nan + 1', 'cannot be done'],
  ['huge + 1', 'cannot be done'],
  ['long * long', 'cannot be done'],
])('%s is an error', (source, words) => {
  expect(() => resultOf(source, context)).toThrow(new RegExp(`^TQL-SQL-7002: .*${words}`));
});

// The model of a number is a count of units and a scale, in bigint.
const settings = { seed: 20270131, numRuns: 1000 };
const abs = (n) => (n < 0n ? -n : n);
const number = fc.record({
  units: fc.oneof(fc.bigInt(-999n, 999n), fc.bigInt(-(10n ** 30n), 10n ** 30n)),
  scale: fc.nat(8),
});

function textOf({ units, scale }) {
  const digits = String(abs(units)).padStart(scale + 1, '0');
  return `${units < 0n ? '-' : ''}${scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`}`;
}

const unitsAt = ({ units, scale }, wanted) => units * 10n ** BigInt(wanted - scale);
const calculated = (a, operator, b) => resultOf(`${textOf(a)} ${operator} ${textOf(b)}`).text;

test('sums, differences, products and remainders are exact and keep their scale', () => {
  const property = fc.property(number, number, (a, b) => {
    const scale = Math.max(a.scale, b.scale);
    const [x, y] = [unitsAt(a, scale), unitsAt(b, scale)];
    expect(calculated(a, '+', b)).toBe(textOf({ units: x + y, scale }));
    expect(calculated(a, '-', b)).toBe(textOf({ units: x - y, scale }));
    expect(calculated(a, '*', b)).toBe(textOf({ units: a.units * b.units, scale: a.scale + b.scale }));
    if (y !== 0n) expect(calculated(a, '%', b)).toBe(textOf({ units: x % y, scale }));
    expect(resultOf(`${textOf(a)} < ${textOf(b)}`)).toBe(x < y);
  });
  fc.assert(property, settings);
});

test('a quotient is the true one, rounded half to even at 16 digits', () => {
  const SCALE = 80;
  const nonZero = number.filter(({ units }) => units !== 0n);
  const property = fc.property(nonZero, nonZero, (a, b) => {
    const [dividend, divisor] = [abs(unitsAt(a, SCALE + b.scale)), abs(b.units)];
    const step = 10n ** BigInt(String(dividend / divisor).length - 16);
    const [floor, twiceRest] = [dividend / (divisor * step), 2n * (dividend % (divisor * step))];
    const roundsUp = twiceRest > divisor * step || (twiceRest === divisor * step && floor % 2n === 1n);
    const units = (roundsUp ? floor + 1n : floor) * step * (a.units < 0n === b.units < 0n ? 1n : -1n);
    expect(resultOf(`${calculated(a, '/', b)} == ${textOf({ units, scale: SCALE })}`)).toBe(true);
  });
  fc.assert(property, settings);
});
