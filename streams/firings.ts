import { concatMap, EMPTY, expand, type Observable, type ObservableInput, of, skip } from 'rxjs';
import type { Clock } from './clock.ts';
import type { Timetable } from './timetable.ts';

/**
 * Hands each firing after `afterMs` to `settle` when its time has come, in order and one at a time. `settle` answers
 * with the instant up to which all firings are now dealt with, and that is what is emitted.
 */
export function firings$(
  timetable: Timetable,
  afterMs: number,
  clock: Clock,
  settle: (fireMs: number) => ObservableInput<number>,
): Observable<number> {
  return of(afterMs).pipe(
    expand((settledUntilMs) => {
      const fireMs = timetable.nextAfter(settledUntilMs);
      return fireMs === undefined ? EMPTY : clock.at$(fireMs).pipe(concatMap(() => settle(fireMs)));
    }),
    skip(1),
  );
}
