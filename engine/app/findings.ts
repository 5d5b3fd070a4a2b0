import type { Code } from '../../adapters/errors/codes.ts';
import { DaybookError, type Place } from '../../adapters/errors/daybook-error.ts';

export type Severity = 'error' | 'warning' | 'note';

export interface Finding {
  readonly severity: Severity;
  readonly problem: DaybookError;
  /** An error that lint reports, and that the document runs with all the same. */
  readonly isTolerated?: boolean;
  /** The app is written correctly, and this environment lacks a value, such as a secret. Only serving reports it. */
  readonly isOnlyHere?: boolean;
}

/** Collects what is wrong with an app, so that one pass can report it all. */
export class Findings {
  readonly all: Finding[] = [];

  /** Those that block their document. */
  get errors(): DaybookError[] {
    return this.all
      .filter(({ severity, isTolerated }) => severity === 'error' && !isTolerated)
      .map(({ problem }) => problem);
  }

  error(code: Code, text: string, place?: Place): void {
    this.add('error', new DaybookError(code, text, { place }));
  }

  toleratedError(code: Code, text: string, place?: Place): void {
    this.all.push({ severity: 'error', problem: new DaybookError(code, text, { place }), isTolerated: true });
  }

  warning(code: Code, text: string, place?: Place): void {
    this.add('warning', new DaybookError(code, text, { place }));
  }

  add(severity: Severity, problem: DaybookError): void {
    this.all.push({ severity, problem });
  }

  /** The result of `work`, or undefined if it fails with a coded error, which is noted at `place`. */
  attempt<T>(place: (() => Place) | undefined, work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof DaybookError)) throw error;
      this.add('error', place ? error.at(place()) : error);
      return undefined;
    }
  }
}
