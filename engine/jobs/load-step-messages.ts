import type { Site } from '../app/site.ts';
import { type Shape, shapeOf } from '../expressions/context-shape.ts';
import { loadNotify, loadPublish, NOTIFY_RESULT, PUBLISH_RESULT } from '../messages/load-messages.ts';
import type { Step } from './job.ts';
import type { StepDocument } from './job-schema.ts';
import type { StepScope } from './load-sql.ts';

type Declared = Partial<Record<'notify' | 'publish', unknown>>;
type Members = ReadonlyMap<string, Shape>;

const plus = (shape: Shape, members: Members): Shape =>
  typeof shape === 'string' ? shape : new Map([...shape, ...members]);

/** Adds the results of a step's messages to that of its work. Those of the first are at the top too. */
export function withMessageResults(ofWork: Shape, { notify, publish }: Declared): Shape {
  if (!notify && !publish) return ofWork;
  const shortcuts = [...(notify ? NOTIFY_RESULT : PUBLISH_RESULT)].filter(([name]) => name !== 'affectedRows');
  const own = shapeOf({
    ...(notify ? { notify: NOTIFY_RESULT } : {}),
    ...(publish ? { publish: PUBLISH_RESULT } : {}),
  });
  return plus(ofWork, new Map([...shortcuts, ...own]));
}

/** The messages see the result of their own step's work, and the event sees the notification's. */
export function loadStepMessages(
  { id, notify, publish }: StepDocument,
  jobId: string,
  ofWork: Shape,
  scope: StepScope,
  site: Site,
): Pick<Step, 'notify' | 'publish'> {
  const earlier = scope.context.get('steps') as Shape;
  const seeing = (own: Shape): StepScope => ({
    ...scope,
    context: new Map(scope.context).set('steps', plus(earlier, new Map([[id, own]]))),
  });
  const source = `${jobId}.${id}`;
  const afterNotify = notify ? plus(ofWork, shapeOf({ notify: NOTIFY_RESULT })) : ofWork;
  return {
    notify: notify && loadNotify(notify, source, seeing(ofWork), site.at('notify')),
    publish: publish && loadPublish(publish, source, seeing(afterNotify), site.at('publish')),
  };
}
