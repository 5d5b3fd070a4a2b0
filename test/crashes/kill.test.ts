import { test } from 'vitest';
import { createDatabase, describeOn } from '../support/app.ts';
import { killAndRerun, killPartitionsAndRerun, mixedReruns, partitionedReruns, plainReruns } from './kill-and-rerun.ts';

describeOn('postgres', 'kill -9 at random moments credits each account once', (database) => {
  test.each([...plainReruns, ...mixedReruns(1)])('$way, then $rerun', (given) => killAndRerun({ database, ...given }));

  test.each(partitionedReruns)('in partitions, $way, then $rerun', (given) =>
    killPartitionsAndRerun({ database, ...given }),
  );

  test.each(mixedReruns(2))('on a second datasource, $way, then $rerun', async (given) =>
    killAndRerun({ database, ledger: await createDatabase(), ...given }),
  );
});

describeOn('pooler', 'kill -9 at random moments credits each account once', (database) => {
  test.each(mixedReruns(3))('$way, then $rerun', (given) => killAndRerun({ database, ...given }));
});
