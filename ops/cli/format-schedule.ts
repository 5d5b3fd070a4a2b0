import type { BackfillDate, Upcoming } from '../../engine/index.ts';
import { table } from './table.ts';

type Firing = Upcoming['firings'][number];

export function describePause({ by, since, reason }: NonNullable<Upcoming['paused']>): string {
  return `paused by ${by} since ${since.replace(/\.\d+Z$/, 'Z')}${reason ? `: ${reason}` : ''}`;
}

function localTime({ at }: Firing, timeZone: string): string {
  const instant = new Date(at);
  return `${instant.toLocaleDateString('en-US', { timeZone, weekday: 'short' })} ${instant.toLocaleString('sv', { timeZone })}`;
}

/** A line for each reason, so that a monthly job's thirty filtered days stay readable. */
function filteredLines(days: readonly { readonly date: string; readonly reason: string }[]): string[] {
  return [...new Set(days.map(({ reason }) => reason))].map((reason) => {
    const dates = days.filter((day) => day.reason === reason).map(({ date }) => date);
    return `filtered ${dates.length > 3 ? `${dates.length} days from ${dates[0]} to ${dates.at(-1)}` : dates.join(', ')}: ${reason}`;
  });
}

function notesOn({ paused, pausedAncestor, waiting, isTimedElsewhere }: Upcoming): string[] {
  return [
    ...(paused ? [describePause(paused)] : []),
    ...(pausedAncestor ? [`follows ${pausedAncestor.jobId}, ${describePause(pausedAncestor)}`] : []),
    ...(isTimedElsewhere ? ['another scheduler decides when'] : []),
    ...(waiting > 0 ? [`${waiting} waiting`] : []),
  ];
}

export function formatUpcoming(job: Upcoming): string {
  const { jobId, trigger, timezone, firings } = job;
  const lines = firings.flatMap((firing) => [
    ...filteredLines(firing.filteredBefore).map((line) => `    ${line}`),
    `  ${localTime(firing, timezone)}  for ${firing.businessDate}`,
  ]);
  const heading = `${jobId}: ${trigger}${firings.length > 0 && !trigger.endsWith(timezone) ? `, ${timezone}` : ''}`;
  return [
    heading,
    ...notesOn(job).map((note) => `  ${note}`),
    ...(lines.length > 0 || job.isTimedElsewhere ? lines : ['  No firing is coming.']),
  ].join('\n');
}

export function formatAllUpcoming(jobs: readonly Upcoming[]): string {
  const rows = jobs.flatMap((job) => {
    const { jobId, timezone, firings } = job;
    const note = notesOn(job).join('; ');
    if (firings.length === 0) return [{ at: 'never', cells: [jobId, '-', '-', '-', note] }];
    return firings.map((firing) => ({
      at: firing.at,
      cells: [jobId, localTime(firing, timezone), timezone, firing.businessDate, note],
    }));
  });
  rows.sort((a, b) => a.at.localeCompare(b.at, 'en'));
  return table([['JOB', 'FIRES', 'ZONE', 'FOR', ''], ...rows.map(({ cells }) => cells)]).join('\n');
}

const OUTCOMES: Readonly<Record<BackfillDate['outcome'], string>> = {
  completed: 'completed',
  incomplete: 'did not complete',
  due: 'to run',
  alreadyComplete: 'already complete',
  filtered: 'filtered',
};

export function formatBackfill(dates: readonly BackfillDate[], isDryRun: boolean): string {
  const counts = Object.entries(OUTCOMES).flatMap(([outcome, text]) => {
    const { length } = dates.filter((date) => date.outcome === outcome);
    return length > 0 ? `${length} ${text}` : [];
  });
  const summary = `${isDryRun ? 'Dry run' : 'Backfill'}: ${counts.join(', ')}.`;
  const hint = dates.every(({ outcome }) => outcome === 'filtered') ? ' --ignore-calendar takes every date.' : '';
  const shown = isDryRun ? dates : dates.filter(({ outcome }) => outcome === 'incomplete');
  const lines = shown.map(
    ({ businessDate, outcome, reason }) => `${businessDate}  ${OUTCOMES[outcome]}${reason ? `: ${reason}` : ''}`,
  );
  return [...lines, summary + hint].join('\n');
}
