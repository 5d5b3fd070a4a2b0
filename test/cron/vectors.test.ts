import { expect, test } from 'vitest';
import vectors from './quartz-vectors.json' with { type: 'json' };
import { firingsAfter, nextFirings } from './support.ts';

test.each([...vectors.cases, ...vectors.ends])('%s fires as in Quartz, in %s after %s', (cron, zone, after, next) => {
  expect(firingsAfter(cron, zone, after, 6).join(' ')).toBe(next);
});

const isUnix = (cron) => cron.split(' ').length === 5;

test.each(vectors.refused.filter((cron) => !isUnix(cron)))('%s is refused, as in Quartz', (cron) => {
  expect(() => nextFirings(cron)).toThrow(SyntaxError);
});

test.each(vectors.refused.filter(isUnix))('%s is Unix cron, though Quartz refuses it', (cron) => {
  expect(nextFirings(cron, { count: 6 })).toHaveLength(6);
});

// For each row of `dst` in order: the firings that Daybook adds to Quartz's, and the one that it leaves out.
const departures = [
  { adds: ['2027-03-14T07:00:00Z'] },
  { adds: ['2027-03-14T07:00:00Z'] },
  {},
  {},
  { adds: ['2027-11-07T05:26:00Z'], drops: '2027-11-07T06:26:00Z' },
  { adds: ['2027-11-07T05:34:00Z'], drops: '2027-11-07T06:34:00Z' },
  { adds: ['2027-11-07T05:58:00Z'] },
  { adds: ['2027-11-07T05:45:34Z', '2027-11-07T06:00:34Z', '2027-11-07T06:15:34Z', '2027-11-07T06:30:34Z'] },
  { adds: ['2027-03-28T01:00:00Z'] },
  { adds: ['2027-03-28T01:00:00Z'] },
  {},
  {},
  { adds: ['2027-10-31T00:39:00Z'], drops: '2027-10-31T01:39:00Z' },
  { adds: ['2027-10-31T00:47:00Z'], drops: '2027-10-31T01:47:00Z' },
  { adds: ['2027-10-31T00:41:00Z'] },
  { adds: ['2027-10-31T00:40:27Z', '2027-10-31T01:00:27Z', '2027-10-31T01:20:27Z'] },
  { adds: ['2027-10-02T15:30:00Z'] },
  { adds: ['2027-10-02T15:30:00Z'] },
  { adds: ['2027-10-02T15:30:00Z'] },
  {},
  { adds: ['2027-04-03T14:33:00Z'], drops: '2027-04-03T15:03:00Z' },
  { adds: ['2027-04-03T14:53:00Z'], drops: '2027-04-03T15:23:00Z' },
  { adds: ['2027-04-03T14:44:00Z'] },
  { adds: ['2027-04-03T14:45:46Z', '2027-04-03T15:00:46Z'] },
];

test.each(vectors.dst.map((row, index) => [...row, departures[index]]))(
  '%s departs from Quartz only at the clock change, in %s after %s',
  (cron, zone, after, next, { adds = [], drops }) => {
    const expected = [...next.split(' ').filter((firing) => firing !== drops), ...adds].sort();
    expect(firingsAfter(cron, zone, after, expected.length)).toEqual(expected);
  },
);
