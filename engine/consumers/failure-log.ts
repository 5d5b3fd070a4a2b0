import type { SetAside } from '../../adapters/store/messages/held-messages.ts';
import type { Logger } from '../logger.ts';

const [MOST_LINES, PERIOD_MS] = [20, 60_000];

/** Logs a consumer's first and last failures of each message, up to a limit. Retries between them would only repeat it. */
export function failureLog(log: Logger, consumer: string): (setAside: readonly SetAside[]) => void {
  let lines = 0;
  let sinceMs = -Infinity;
  return (setAside) => {
    for (const { message, status, attempts, error } of setAside) {
      const what = {
        DEAD: `is dead after ${attempts} attempts`,
        DUPLICATE: 'was kept unapplied',
        FAILED: attempts === 1 && 'failed, and will be tried again',
      }[status as string];
      if (!what) continue;
      if (performance.now() - sinceMs > PERIOD_MS) [lines, sinceMs] = [0, performance.now()];
      lines += 1;
      if (lines <= MOST_LINES) log.warn(`Event ${message.id} ${what} for ${consumer}: ${error}`);
      else if (lines === MOST_LINES + 1)
        log.warn(
          `More events are set aside for ${consumer} than are logged in a minute. Run daybook events list --consumer ${consumer} --status FAILED,DEAD,DUPLICATE.`,
        );
    }
  };
}
