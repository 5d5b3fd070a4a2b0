import { codes } from '../../adapters/errors/codes.ts';
import type { AppParts } from '../app/app-parts.ts';
import type { Findings } from '../app/findings.ts';
import { validate } from '../app/schema-parts.ts';
import { Site } from '../app/site.ts';
import { isMapping, type YamlDocument } from '../app/yaml-document.ts';
import { MAIN } from '../config/datasource-config.ts';
import { type Shape, shapeOf } from '../expressions/context-shape.ts';
import { loadInputs } from '../inputs/load-inputs.ts';
import { isChunk, type Job, type Step, type Trigger } from './job.ts';
import { codeOfJobFault, type JobDocument, jobSchema } from './job-schema.ts';
import { loadSchedule } from './load-schedule.ts';
import { loadSla } from './load-sla.ts';
import type { StepScope } from './load-sql.ts';
import { loadStep, resultShape } from './load-step.ts';
import { withMessageResults } from './load-step-messages.ts';
import { tableEmptiedUnder } from './step-effects.ts';

const BATCH = shapeOf({ businessDate: 'leaf', executionId: 'leaf', resuming: 'leaf' });

function loadTrigger(trigger: JobDocument['trigger'], { calendars }: AppParts, site: Site): Trigger {
  const { schedule, after } = trigger ?? {};
  const kinds = Object.keys(trigger ?? {});
  if (kinds.length > 1)
    site.error(codes.badTrigger, `A job has one trigger, and this one declares ${kinds.join(' and ')}.`);
  else site.refuseUnsupported(trigger, ['poll']);
  if (after !== undefined) return { kind: 'after', jobId: after };
  return schedule ? loadSchedule(schedule, calendars, site.at('schedule')) : { kind: 'demand' };
}

/** Nobody is there to give a parameter to a run that a node starts. */
function checkUnattended({ trigger, inputs }: Job, site: Site): void {
  if (trigger.kind === 'demand' || (trigger.kind === 'schedule' && trigger.isExternal)) return;
  for (const [name, { isRequired }] of inputs ?? []) {
    const text = `'${name}' is required, and a run that the trigger starts has no parameters. Give it a default instead.`;
    if (isRequired) site.findings.warning(codes.doubtfulSchedule, text, site.at(name).place());
  }
}

function paramsShape(input: JobDocument['input']): Shape {
  if (!input) return 'open';
  return new Map<string, Shape>([...Object.keys(input), 'businessDate'].map((name) => [name, 'leaf']));
}

function loadSteps(
  { id, pipeline, input, perTenant }: JobDocument,
  scope: Omit<StepScope, 'context'>,
  site: Site,
): Step[] {
  const results = new Map<string, Shape>();
  const context = shapeOf({
    params: paramsShape(input),
    batch: BATCH,
    steps: results,
    ...(perTenant && { tenant: shapeOf({ id: 'leaf' }) }),
  });
  const steps = (pipeline ?? []).flatMap((declared, i) => {
    if (results.has(declared.id)) site.at(i, 'id').error(codes.duplicateId, `Two steps are called '${declared.id}'.`);
    const step = loadStep(declared, id, i + 1, { ...scope, context }, site.at(i));
    results.set(declared.id, withMessageResults(resultShape(step?.work), declared));
    return step ?? [];
  });
  for (const chunk of steps.filter(isChunk).filter(({ work }) => work.isResumable)) {
    for (const step of steps) {
      const table = tableEmptiedUnder(step, chunk);
      if (table === undefined) continue;
      site.findings.warning(
        codes.emptiesWriterTable,
        `Step '${step.id}' empties ${table}, which '${chunk.id}' fills, so a run that resumes '${chunk.id}' must not repeat it. ` +
          'Say so with when: "!batch.resuming".',
        site.at(step.number - 1).place(),
      );
    }
  }
  return steps;
}

/** Reads one job document and its SQL. The job may be run only if `findings` gains no error. */
export function loadJob(document: YamlDocument, app: AppParts, findings: Findings): Job | undefined {
  const site = new Site(document, findings);
  if (isMapping(document.data) && 'params' in document.data) {
    return site
      .at('params')
      .error(codes.retiredKey, "A job's parameters are declared under 'input', no longer under 'params'.");
  }
  const job = validate(jobSchema, document, findings, codeOfJobFault);
  if (!job) return undefined;

  const isUnsupported = site.refuseUnsupported(job, ['import']);
  if (!job.pipeline?.length && !isUnsupported)
    site.at('pipeline').error(codes.noWork, 'The job has no steps. List them under pipeline:.');
  if (job.recipe === 'file-import' && !isUnsupported)
    site.at('recipe').error(codes.unsupported, "This version of Daybook does not run the recipe 'file-import'.");
  if (job.perTenant && !app.tenancy.source)
    site
      .at('perTenant')
      .error(
        codes.unknownTenant,
        'The app has no tenants. Declare tenancy.tenants, tenancy.registry.sql or tenancy.datasources.',
      );
  const trigger = loadTrigger(job.trigger, app, site.at('trigger'));
  const datasource = job.datasource ?? MAIN;
  if (isUnsupported || !site.at('datasource').attempt(() => app.datasources.dialectOf(datasource))) return undefined;

  const inputs = job.input ? loadInputs(job.input, paramsShape(job.input), site.at('input')) : undefined;
  const businessDateInput = inputs?.get('businessDate');
  inputs?.delete('businessDate');
  const steps = loadSteps(job, { ...app, datasource, inputs }, site.at('pipeline'));
  const loaded: Job = {
    id: job.id,
    recipe: job.recipe,
    datasource,
    trigger,
    overlap: job.overlap,
    sla: loadSla(job.sla, trigger, site.at('sla')),
    isPerTenant: job.perTenant ?? false,
    tenantUse: steps.find(({ usesTenant }) => usesTenant)?.place,
    inputs,
    businessDateInput,
    steps,
  };
  checkUnattended(loaded, site.at('input'));
  return loaded;
}
