import { describe, test } from 'vitest';
import { killAndRerun, mixedReruns } from './kill-and-rerun.ts';

describe('kill -9 at random moments credits each account once (embedded)', () => {
  test.each(mixedReruns(4))('$way, then $rerun', (given) => killAndRerun({ database: 'embedded', ...given }));
});
