import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import type { AppFolder } from '../../adapters/files/app-folder.ts';
import type { Findings } from '../app/findings.ts';
import type { Config } from '../config/config.ts';

export interface Notification {
  id: string;
  app: string;
  source: string;
  channel: string;
  tenant?: string;
  recipient?: string;
  payloadJson: string;
}

export interface InboxMessage {
  title: string;
  body: string | undefined;
}

export type SendResult =
  | { kind: 'sent' }
  | { kind: 'inbox'; message: InboxMessage }
  | { kind: 'deferred'; retryAfterMs: number; error: DaybookError }
  | { kind: 'failed'; error: DaybookError; isPermanent: boolean };

export class NotificationChannels {
  readonly names: readonly string[];
  readonly #config: Config;

  constructor(config: Config, _folder: AppFolder) {
    this.#config = config;
    this.names = config.keys('tesseraql.notifications.channels');
  }

  typeOf(name: string): 'mail' | 'webhook' | 'inbox' | undefined {
    const type = this.#config.raw(['tesseraql', 'notifications', 'channels', name, 'type']);
    return (['mail', 'webhook', 'inbox'] as const).find((known) => known === type);
  }

  lint(_findings: Findings): void {}

  async send({ channel }: Notification, _signal: AbortSignal): Promise<SendResult> {
    const error = new DaybookError(codes.unsupported, `This version cannot send on the channel '${channel}'.`);
    return { kind: 'failed', error, isPermanent: false };
  }

  async close(): Promise<void> {}
}
