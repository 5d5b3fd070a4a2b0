import { constants } from 'node:os';

// Ctrl-C under npm or npx arrives twice: from the terminal, and passed on by the parent.
const SAME_SIGNAL_MS = 50;

/** The first Ctrl-C or SIGTERM calls `stop`, and the second quits. */
export function stopOnSignals(stop: () => void, beforeQuitting: () => void = () => {}): void {
  let firstAt: number | undefined;
  const onSignal = (signal: NodeJS.Signals): void => {
    if (firstAt === undefined) {
      firstAt = performance.now();
      stop();
    } else if (performance.now() - firstAt > SAME_SIGNAL_MS) {
      beforeQuitting();
      process.exit(128 + constants.signals[signal]);
    }
  };
  process.on('SIGINT', onSignal).on('SIGTERM', onSignal);
}
