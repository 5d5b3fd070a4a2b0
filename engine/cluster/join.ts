import { randomUUID } from 'node:crypto';
import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { hasExited, thisProcess } from '../../adapters/liveness/process-identity.ts';
import type { Member } from '../../adapters/store/cluster.ts';
import { digest } from '../../adapters/store/records.ts';
import type { ScheduleState } from '../../adapters/store/schedules.ts';
import { canonicalZone } from '../../streams/time/zones.ts';
import type { App } from '../app/app.ts';
import { type Job, scheduleOf } from '../jobs/job.ts';
import type { Services } from '../runs/services.ts';
import { defaultZone, servedTimetableOf } from '../schedules/timetables.ts';

export function newMember(app: App): Member {
  const { appName, nodeId, livenessWindowMs } = app.settings;
  return {
    id: randomUUID(),
    app: appName,
    node: nodeId,
    ownerProcess: thisProcess(),
    timezone: defaultZone(app),
    livenessWindowMs,
  };
}

/** Nodes in different zones would each fire a daily job at their own two o'clock. */
export function joinCluster({ store: { cluster, records } }: Services, member: Member): Promise<void> {
  return records.database.driver.withLock('nodes', async () => {
    for (const other of await cluster.members(member.app)) {
      if (other.silenceMs > other.livenessWindowMs || hasExited(other.ownerProcess)) await cluster.remove(other);
      else if (canonicalZone(other.timezone) !== canonicalZone(member.timezone)) {
        throw new DaybookError(
          codes.otherTimezone,
          `This node's default time zone is ${member.timezone}, and ${other.node} is serving ${member.app} in ${other.timezone}. ` +
            'Give all nodes the same tesseraql.batch.timezone. To change it, stop them all first.',
        );
      }
    }
    await cluster.announce(member);
  });
}

/** Makes this node's schedules known, and returns how far each job's firings have been dealt with. */
export async function registerSchedules({ app, store: { schedules } }: Services): Promise<Map<string, ScheduleState>> {
  const zones = new Map<string, string | undefined>();
  const signatureOf = (job: Job): string | undefined => {
    const zone = servedTimetableOf(app, job)?.zone;
    if (zone === undefined) return undefined;
    if (!zones.has(zone)) zones.set(zone, canonicalZone(zone));
    return digest(scheduleOf(job)?.times?.text, zones.get(zone));
  };
  await schedules.register(app.settings.appName, new Map(app.jobs.runnable.map((job) => [job.id, signatureOf(job)])));
  return schedules.ofApp(app.settings.appName);
}
