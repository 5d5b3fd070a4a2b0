import { codes } from '../../../adapters/errors/codes.ts';
import { DaybookError, messageOf } from '../../../adapters/errors/daybook-error.ts';
import { isMap, type ValueMap } from '../../../adapters/values/value.ts';
import { fromWireJson } from '../../../adapters/values/wire-json.ts';
import type { PauseOptions } from '../../pause-options.ts';
import type { PauseReport } from '../../schedules/upcoming.ts';
import type { Workplace } from '../../workplace.ts';
import { type NewEvent, publishEvents } from '../publish.ts';
import { changeEvents } from './change-events.ts';
import { type ConsumersReport, surveyConsumers } from './consumer-overview.ts';
import { type ForgetReport, forgetConsumer, pauseConsumer, resumeConsumer } from './control-consumers.ts';
import { listEvents, showEvent } from './find-events.ts';
import { changeOutbox, listOutbox, showOutboxEntry } from './outbox-operations.ts';
import type { EventChange, EventQuery, OutboxChange, OutboxQuery, Verb } from './queries.ts';
import type { ChangeReport, EventDetail, EventReport, OutboxDetail, OutboxReport } from './reports.ts';

function readPayload(json: string): ValueMap {
  try {
    const payload = fromWireJson(json);
    if (isMap(payload)) return payload;
  } catch (cause) {
    throw new DaybookError(codes.badMessage, `The payload is not JSON: ${messageOf(cause)}.`, { cause });
  }
  throw new DaybookError(codes.badMessage, 'The payload must be a JSON object.');
}

/** What operators see of an app's events, outbox and consumers, and do to them. */
export class MessageOperations {
  readonly #workplace: Workplace;

  constructor(workplace: Workplace) {
    this.#workplace = workplace;
  }

  listEvents(query: EventQuery): Promise<EventReport[]> {
    return this.#workplace.use((services) => listEvents(services, query));
  }

  showEvent(id: string): Promise<EventDetail> {
    return this.#workplace.use((services) => showEvent(services, id));
  }

  changeEvents(verb: Verb, request: EventChange): Promise<ChangeReport> {
    return this.#workplace.use((services) => changeEvents(services, verb, request));
  }

  listOutbox(query: OutboxQuery): Promise<OutboxReport[]> {
    return this.#workplace.use((services) => listOutbox(services, query));
  }

  showOutboxEntry(id: string): Promise<OutboxDetail> {
    return this.#workplace.use((services) => showOutboxEntry(services, id));
  }

  changeOutbox(verb: Verb, request: OutboxChange): Promise<ChangeReport> {
    return this.#workplace.use((services) => changeOutbox(services, verb, request));
  }

  consumers(): Promise<ConsumersReport> {
    return this.#workplace.use(surveyConsumers);
  }

  pause(consumer: string, options: PauseOptions = {}): Promise<void> {
    return this.#workplace.use((services) => pauseConsumer(services, consumer, options));
  }

  /** Returns the pause that it has ended, if there was one. */
  resume(consumer: string): Promise<PauseReport | undefined> {
    return this.#workplace.use((services) => resumeConsumer(services, consumer));
  }

  forget(consumer: string, topic?: string): Promise<ForgetReport> {
    return this.#workplace.use((services) => forgetConsumer(services, consumer, topic));
  }

  /** Publishes an event whose payload is JSON text, and returns its id. */
  async publish(source: string, event: Omit<NewEvent, 'payload'>, payloadJson: string): Promise<string> {
    const events = [{ ...event, payload: readPayload(payloadJson) }];
    const [id] = await this.#workplace.use((services) => publishEvents(services, source, events, {}));
    return id as string;
  }
}
