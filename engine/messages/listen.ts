import { randomUUID } from 'node:crypto';
import { Observable, retry, timer } from 'rxjs';
import { messageOf } from '../../adapters/errors/daybook-error.ts';
import type { Push } from '../../adapters/transports/transports.ts';
import { SECOND } from '../../streams/time/units.ts';
import type { Services } from '../runs/services.ts';

/** The probe by which an operator's command tells nodes to read their consumers' cursors again. */
export const CONSUMERS_CHANGED = 'consumers';

const [SHORTEST_PATIENCE_MS, LONGEST_PATIENCE_MS] = [SECOND, 10 * SECOND];
const LONGEST_PAUSE_MS = 30 * SECOND;

export type Signal = 'outbox' | 'consumers';

/** One connection's signals. It fails when a probe goes unheard, since a dead socket says nothing by itself. */
function connection$(services: Services, push: Push, onHeard: () => void): Observable<Signal> {
  const patienceMs = Math.max(SHORTEST_PATIENCE_MS, Math.min(services.app.messaging.backstopMs, LONGEST_PATIENCE_MS));
  return new Observable<Signal>((subscriber) => {
    let awaited: string | undefined;
    const onSignal = (probe: string | undefined): void => {
      if (probe === undefined) subscriber.next('outbox');
      else if (probe === CONSUMERS_CHANGED) subscriber.next('consumers');
      else if (probe === awaited) {
        awaited = undefined;
        onHeard();
      }
    };
    const probeForever = async (): Promise<void> => {
      while (!subscriber.closed) {
        awaited = randomUUID();
        await push.probe(awaited);
        await new Promise((resolve) => subscriber.add(timer(patienceMs).subscribe(resolve)));
        // After a blocked event loop, timers run before what has arrived is read.
        await new Promise(setImmediate);
        if (awaited) throw new Error('a test signal was not heard');
      }
    };
    const opening = push.listen({ onSignal, onLost: (cause) => subscriber.error(cause) });
    opening
      .then(() => {
        // For whatever was committed while nobody listened.
        subscriber.next('outbox');
        return probeForever();
      })
      .catch((error) => subscriber.error(error));
    return () => services.track(opening.then((close) => close()));
  });
}

/** A transport's signals, through any number of lost connections. While it is deaf, the node counts as degraded. */
export function signals$(services: Services, push: Push): Observable<Signal> {
  const { log, degraded } = services;
  let failures = 0;
  const onHeard = (): void => {
    failures = 0;
    if (degraded.delete('signals')) log.info('Wake-ups are heard again.');
  };
  const delay = (error: unknown): Observable<unknown> => {
    if (!degraded.has('signals')) {
      const advice = 'Behind a transaction pooler, give the channels transport: db-poll.';
      log.warn(
        `Wake-ups are not heard, so events wait for the backstop: ${messageOf(error).replace(/\.$/, '')}. ${advice}`,
      );
    }
    degraded.add('signals');
    return timer(Math.min(250 * 2 ** failures++, LONGEST_PAUSE_MS));
  };
  return connection$(services, push, onHeard).pipe(retry({ delay }));
}
