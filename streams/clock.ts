import {
  asyncScheduler,
  defer,
  filter,
  type Observable,
  repeat,
  type SchedulerLike,
  Subject,
  startWith,
  switchMap,
  take,
  timer,
} from 'rxjs';

// A timer of more than 24.8 days would go off at once.
const LONGEST_WAIT_MS = 3_600_000;
// Timers that are set are left alone for a correction smaller than this.
const NOTICEABLE_MS = 10;

/** Another machine's clock, followed by means of a steady local one. The local time of day plays no part. */
export class Clock {
  readonly #steadyNow: () => number;
  readonly #scheduler: SchedulerLike;
  readonly #corrected = new Subject<void>();
  #offset = -Infinity;
  #announcedOffset = -Infinity;

  constructor(steadyNow: () => number, scheduler: SchedulerLike = asyncScheduler) {
    this.#steadyNow = steadyNow;
    this.#scheduler = scheduler;
  }

  now(): number {
    return Math.floor(this.#steadyNow() + this.#offset);
  }

  /** Asks the other clock. Its answer was true at some moment between question and answer; only a miss is corrected. */
  async follow(read: () => Promise<number>): Promise<void> {
    const askedAt = this.#steadyNow();
    const answer = await read();
    const [least, most] = [answer - this.#steadyNow(), answer - askedAt + 1];
    if (this.#offset >= least && this.#offset <= most) return;
    this.#offset = least;
    if (Math.abs(least - this.#announcedOffset) < NOTICEABLE_MS) return;
    this.#announcedOffset = least;
    this.#corrected.next();
  }

  /** Emits once, when this clock reaches `instant`, however it is corrected meanwhile. */
  at$(instant: number): Observable<unknown> {
    const wait$ = defer(() => timer(Math.min(Math.max(0, instant - this.now()), LONGEST_WAIT_MS), this.#scheduler));
    return this.#corrected.pipe(
      startWith(undefined),
      switchMap(() => wait$.pipe(repeat())),
      filter(() => this.now() >= instant),
      take(1),
    );
  }
}
