import {
  asyncScheduler,
  defer,
  filter,
  merge,
  mergeMap,
  NEVER,
  type Observable,
  type ObservableInput,
  of,
  type SchedulerLike,
  Subject,
  switchMap,
  tap,
  timer,
} from 'rxjs';

/**
 * Runs `sweep` now, at each interval and on each wake-up, never two at a time. Whatever asks for it while it runs is
 * answered by one more run, so a wake-up is neither lost nor multiplied.
 */
export function sweeps$<T>(
  intervalMs: number,
  sweep: () => ObservableInput<T>,
  wakeUps$: Observable<unknown> = NEVER,
  scheduler: SchedulerLike = asyncScheduler,
): Observable<T> {
  return defer(() => {
    let isOneWaiting = false;
    return merge(timer(0, intervalMs, scheduler), wakeUps$).pipe(
      filter(() => !isOneWaiting),
      tap(() => {
        isOneWaiting = true;
      }),
      mergeMap(() => {
        isOneWaiting = false;
        return sweep();
      }, 1),
    );
  });
}

/** Like `sweeps$`, for work that answers with how soon it wants to run again, if it does. */
export function selfTimedSweeps$(
  intervalMs: number,
  sweep: () => ObservableInput<number | undefined>,
  wakeUps$: Observable<unknown>,
  scheduler: SchedulerLike = asyncScheduler,
): Observable<unknown> {
  return defer(() => {
    const delays = new Subject<number | undefined>();
    const due$ = delays.pipe(
      // A later sweep will name a time that is further off again.
      switchMap((ms) => (ms === undefined || ms > intervalMs ? NEVER : ms > 0 ? timer(ms, scheduler) : of(0))),
    );
    return sweeps$(intervalMs, sweep, merge(wakeUps$, due$), scheduler).pipe(tap((ms) => delays.next(ms)));
  });
}
