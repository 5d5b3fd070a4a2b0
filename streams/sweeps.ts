import {
  asyncScheduler,
  defer,
  filter,
  merge,
  mergeMap,
  NEVER,
  type Observable,
  type ObservableInput,
  type SchedulerLike,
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
