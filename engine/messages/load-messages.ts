import { type Code, codes } from '../../adapters/errors/codes.ts';
import type { Place } from '../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../adapters/errors/suggest.ts';
import type { AppParts } from '../app/app-parts.ts';
import type { Site } from '../app/site.ts';
import type { KeyPath } from '../app/yaml-document.ts';
import { parseDuration } from '../config/duration.ts';
import { checkPath, type Shape, shapeOf } from '../expressions/context-shape.ts';
import { loadExpression } from '../expressions/load-expression.ts';
import { type Expression, type Path, pathsOf } from '../expressions/syntax.ts';
import type { NotifyDocument, PublishDocument } from './message-schema.ts';

type Scope = AppParts & { readonly context: Shape };

interface Declared {
  /** The document, and the step or entry in it. */
  readonly source: string;
  readonly when: Expression | undefined;
  /** All that it reads from its context. */
  readonly paths: readonly Path[];
  readonly place: Place;
}

export interface Sending extends Declared {
  readonly channel: string;
  readonly payload: readonly (readonly [name: string, path: Path])[];
  readonly delayMs: number | undefined;
  readonly deliverAt: Path | undefined;
}

export interface Publish extends Sending {
  readonly topic: string;
  readonly key: Path | undefined;
}

export interface Notify extends Sending {
  readonly recipient: Expression | undefined;
  readonly cancelKey: Path | undefined;
}

export interface Withdraw extends Declared {
  readonly cancel: Path;
}

/** What each leaves in its context. */
export const PUBLISH_RESULT = shapeOf({ eventId: 'leaf' });
export const NOTIFY_RESULT = shapeOf({ eventId: 'leaf', affectedRows: 'leaf', optedOut: 'leaf', withdrawn: 'leaf' });

export function loadPath(
  written: string | undefined,
  { context }: Pick<Scope, 'context'>,
  site: Site,
): Path | undefined {
  const path = written?.trim().split('.');
  if (path) site.attempt(() => checkPath(context, path));
  return path;
}

const present = (...paths: (Path | undefined)[]): Path[] => paths.filter((path) => path !== undefined);

function loadDeclared(when: string | undefined, source: string, scope: Scope, site: Site): Declared {
  const guard = when === undefined ? undefined : loadExpression(when, scope.context, site.at('when'));
  return { source, when: guard, paths: guard ? pathsOf(guard) : [], place: site.place() };
}

function loadSending(document: NotifyDocument, source: string, scope: Scope, site: Site): Sending {
  const { channel = '', delay } = document;
  if (delay !== undefined && document.deliverAt !== undefined)
    site.at('deliverAt').error(codes.badSchedule, "'delay' and 'deliverAt' exclude each other. Remove one.");
  const declared = loadDeclared(document.when, source, scope, site);
  const deliverAt = loadPath(document.deliverAt, scope, site.at('deliverAt'));
  const payload = Object.entries(document.payload ?? {}).map(
    ([name, path]) => [name, loadPath(path, scope, site.at('payload', name)) as Path] as const,
  );
  const paths = present(...declared.paths, deliverAt, ...payload.map(([, path]) => path));
  return {
    ...declared,
    channel,
    payload,
    delayMs: delay === undefined ? undefined : parseDuration(delay),
    deliverAt,
    paths,
  };
}

/** The sentence for a channel that is not among the messaging ones, if it is not. */
export function unknownChannel({ messaging: { channels } }: AppParts, channel: string): string | undefined {
  if (channels.has(channel)) return undefined;
  return `There is no channel '${channel}' under tesseraql.messaging.channels.${suggestion(channel, channels.keys())}`;
}

export function loadPublish(document: PublishDocument, source: string, scope: Scope, site: Site): Publish {
  const problem = unknownChannel(scope, document.channel);
  if (problem) site.at('channel').error(codes.unknownPublishChannel, problem);
  const sending = loadSending(document, source, scope, site);
  const key = loadPath(document.key, scope, site.at('key'));
  return { ...sending, topic: document.topic, key, paths: present(...sending.paths, key) };
}

function loadWithdraw({ cancel, when, ...others }: NotifyDocument, source: string, scope: Scope, site: Site): Withdraw {
  for (const key of Object.keys(others))
    site.at(key).error(codes.noWork, `'cancel' withdraws notifications, and cannot stand beside '${key}'.`);
  const declared = loadDeclared(when, source, scope, site);
  const path = loadPath(cancel, scope, site.at('cancel')) as Path;
  return { ...declared, cancel: path, paths: [...declared.paths, path] };
}

export function loadNotify(document: NotifyDocument, source: string, scope: Scope, site: Site): Notify | Withdraw {
  if (document.cancel !== undefined) return loadWithdraw(document, source, scope, site);
  const { channel } = document;
  const { notifications } = scope;
  site.refuseUnsupported(document, ['attach']);
  if (channel === undefined) site.error(codes.noWork, 'A notification needs a channel.');
  else if (!notifications.names.includes(channel)) {
    const text = `There is no channel '${channel}' under tesseraql.notifications.channels, so this cannot be sent.`;
    site.findings.warning(
      codes.badChannel,
      text + suggestion(channel, notifications.names),
      site.at('channel').place(),
    );
  } else if (notifications.typeOf(channel) === 'inbox' && document.recipient === undefined)
    site.error(codes.inboxWithoutRecipient, `'${channel}' is an inbox, so the notification needs a recipient.`);

  const sending = loadSending(document, source, scope, site);
  const recipient =
    document.recipient === undefined
      ? undefined
      : loadExpression(document.recipient, scope.context, site.at('recipient'));
  const cancelKey = loadPath(document.cancelKey, scope, site.at('cancelKey'));
  return {
    ...sending,
    recipient,
    cancelKey,
    paths: present(...sending.paths, cancelKey, ...(recipient ? pathsOf(recipient) : [])),
  };
}

/** The code of a schema fault at a path, if that ends inside a `publish:`. */
export function codeOfPublishFault(path: KeyPath): Code | undefined {
  if (path.at(-2) !== 'publish') return undefined;
  return { topic: codes.topicMissing, channel: codes.unknownPublishChannel }[String(path.at(-1))];
}
