import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, messageOf } from '../../adapters/errors/daybook-error.ts';
import { suggestion } from '../../adapters/errors/suggest.ts';
import type { AppFolder } from '../../adapters/files/app-folder.ts';
import { HttpGateway } from '../../adapters/http/gateway.ts';
import { Findings } from '../app/findings.ts';
import type { Config } from '../config/config.ts';
import { attemptIfSet, lintOutboundSettings } from '../config/lint-outbound-http.ts';
import { Section } from '../config/section.ts';
import { inboxChannel } from './inbox-channel.ts';
import { MailChannel } from './mail-channel.ts';
import type { Channel, Notification, SendResult } from './notification.ts';
import { webhookChannel } from './webhook-channel.ts';

export type { InboxMessage, Notification, SendResult } from './notification.ts';

const CHANNELS = ['tesseraql', 'notifications', 'channels'];
const TYPES = ['mail', 'webhook', 'inbox'] as const;
type ChannelType = (typeof TYPES)[number];

/** The app's notification channels. Settings are read at each send, so a fault in one fails only its own sends. */
export class NotificationChannels {
  readonly names: readonly string[];
  /** Other outbound calls go through this too, so that a host has one breaker. */
  readonly gateway = new HttpGateway();
  readonly #config: Config;
  readonly #folder: AppFolder;
  readonly #channels = new Map<string, Channel>();
  readonly #sending = new Map<AbortController, Promise<SendResult>>();

  constructor(config: Config, folder: AppFolder) {
    this.#config = config;
    this.#folder = folder;
    this.names = config.keys(CHANNELS);
  }

  /** Undefined for a channel that is not declared, or has no valid type. */
  typeOf(name: string): ChannelType | undefined {
    return new Findings().attempt(undefined, () => this.#section(name).oneOf('type', TYPES));
  }

  lint(findings: Findings): void {
    lintOutboundSettings(this.#config, findings);
    for (const name of this.names) {
      attemptIfSet(findings, () => this.#channel(name).lint(findings));
      attemptIfSet(findings, () => this.#config.boolean(this.#section(name).key('userOptOut'), false));
    }
  }

  /** Makes one attempt. Never rejects, and ends within two minutes whatever the settings. */
  async send(notification: Notification, signal: AbortSignal): Promise<SendResult> {
    // Not AbortSignal.any, which on Node 20 leaves a trace of every send on a long-lived signal.
    const controller = new AbortController();
    const abort = (): void => controller.abort();
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    const attempt = this.#attempt(notification, controller.signal);
    this.#sending.set(controller, attempt);
    const result = await attempt;
    this.#sending.delete(controller);
    signal.removeEventListener('abort', abort);
    return result;
  }

  /** Interrupts the sends under way and closes every connection. */
  async close(): Promise<void> {
    for (const controller of this.#sending.keys()) controller.abort();
    await Promise.all(this.#sending.values());
    this.gateway.close();
  }

  async #attempt(notification: Notification, signal: AbortSignal): Promise<SendResult> {
    try {
      signal.throwIfAborted();
      return await this.#channel(notification.channel).send(notification, signal);
    } catch (error) {
      const { code, place } = error instanceof DaybookError ? error : { code: codes.deliveryRefused, place: undefined };
      const problem = signal.aborted && error === signal.reason ? 'The send was interrupted.' : messageOf(error);
      // Without its cause, which is not redacted.
      const text = this.#config.redact(`Channel '${notification.channel}': ${problem}`);
      const isPermanent = code === codes.badNotification;
      return { kind: 'failed', error: new DaybookError(code, text, { place }), isPermanent };
    }
  }

  #section(name: string): Section {
    if (this.names.includes(name)) return new Section(this.#config, [...CHANNELS, name], codes.badChannel);
    const hint = suggestion(name, this.names);
    throw new DaybookError(codes.unknownChannel, `It is not declared under ${CHANNELS.join('.')}.${hint}`);
  }

  #channel(name: string): Channel {
    const channel = this.#channels.get(name) ?? this.#create(this.#section(name));
    this.#channels.set(name, channel);
    return channel;
  }

  #create(section: Section): Channel {
    const type = section.oneOf('type', TYPES);
    if (type === 'mail') return new MailChannel(section, this.#folder);
    return type === 'webhook' ? webhookChannel(section, this.gateway) : inboxChannel(section);
  }
}
