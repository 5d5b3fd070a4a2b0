import { DaybookError } from '../../engine/index.ts';
import { codes } from '../../engine/operations.ts';
import { EXIT } from './exit-codes.ts';
import { printError } from './terminal.ts';

/** Prints one message, and returns the exit code that goes with it. */
export function reportError(error: unknown): number {
  if (!(error instanceof DaybookError)) {
    printError(
      `Daybook has met an error that it does not expect. Please report it:\n${error instanceof Error ? error.stack : error}`,
    );
    return EXIT.failed;
  }
  // Schedulers match on how these lines start.
  printError(error.code === codes.unknownTarget ? `${error.text} (${error.code})` : error.message);
  return error.code === codes.runUnrecorded || error.code === codes.migrationFailed ? EXIT.failed : EXIT.cannotRun;
}
