import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeRows, encodeRows } from '../../adapters/store/spool-page.ts';

test('any rows come back from a page as they were, and the page has no NUL', () => {
  const cell = fc.option(fc.string({ unit: fc.constantFrom(...'\\\t\n\r\0Ntn0é ') }));
  const rows = fc.array(fc.array(cell, { minLength: 1 }));
  const property = fc.property(rows, rows, (first, second) => {
    const page = encodeRows(first) + encodeRows(second);
    expect(decodeRows(page)).toEqual([...first, ...second]);
    expect(page).not.toContain('\0');
  });
  fc.assert(property, { seed: 20_270_105, numRuns: 500 });
});
