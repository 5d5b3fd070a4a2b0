import { asyncScheduler, merge, type Observable, of, type SchedulerLike, switchMap, timer } from 'rxjs';

/** Each signal, and echoes of the latest after these delays, for the commits that it kept from signalling. */
export function withEchoes$(
  signals$: Observable<unknown>,
  delaysMs: readonly number[],
  scheduler: SchedulerLike = asyncScheduler,
): Observable<unknown> {
  return signals$.pipe(switchMap(() => merge(of(0), ...delaysMs.map((ms) => timer(ms, scheduler)))));
}
