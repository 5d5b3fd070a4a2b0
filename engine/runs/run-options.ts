import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { toStoredForm } from '../../adapters/values/stored-form.ts';
import { textOf } from '../../adapters/values/structured.ts';
import { Exact } from '../../adapters/values/value.ts';
import { bindInputs } from '../inputs/bind-inputs.ts';
import { parseBusinessDate } from '../inputs/business-date.ts';
import type { Job } from '../jobs/job.ts';

export interface RunOptions {
  /** `yyyy-MM-dd`. Defaults to the parameter `businessDate`, and then to today. */
  readonly businessDate?: string | undefined;
  readonly params?: Readonly<Record<string, unknown>> | undefined;
  /** For a `perTenant` job. Without one, it runs once, untenanted. */
  readonly tenant?: string | undefined;
  /** Continue the date's unfinished run and chain, start one if there is none, and do nothing if it is complete. */
  readonly resume?: boolean | undefined;
  /** Start an unfinished chunk over instead of resuming it. */
  readonly restart?: boolean | undefined;
}

export interface ReadOptions {
  readonly businessDate: string;
  readonly areParamsGiven: boolean;
  /** The checked parameters, in stored form. */
  params(): string;
}

/** Checks a caller's request against its job, before any database is touched. */
export function readRunOptions(job: Job, options: RunOptions, today: () => string): ReadOptions {
  const { businessDate: dateParameter, ...given } = options.params ?? {};
  const declared = job.businessDateInput;
  const requested =
    options.businessDate ?? dateParameter ?? (declared?.defaultValue ? textOf(declared.defaultValue) : undefined);
  if (requested === undefined && declared?.isRequired)
    throw new DaybookError(codes.badInput, "Parameter 'businessDate' is required.");
  const businessDate = requested === undefined ? today() : parseBusinessDate(requested);

  const params = (): string =>
    toStoredForm(bindInputs(job.inputs, given, { businessDate: new Exact('date', businessDate) }));
  const areParamsGiven = Object.keys(given).length > 0;
  // A resumption that is given none takes those of the run that it continues.
  if (areParamsGiven || !options.resume) params();
  return { businessDate, areParamsGiven, params };
}
