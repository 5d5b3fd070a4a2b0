import * as z from 'zod';
import { duration, expressionText, mapping, name, unsupported } from '../app/schema-parts.ts';

const path = z.string('must be a path such as params.region').min(1);

const common = {
  when: expressionText.optional(),
  payload: z.record(z.string(), path).nullish(),
  delay: duration.optional(),
  deliverAt: path.optional(),
};

export const publishSchema = mapping({ channel: name, topic: name, key: path.optional(), ...common });

export const notifySchema = mapping({
  channel: name.optional(),
  ...common,
  recipient: expressionText.optional(),
  cancelKey: path.optional(),
  cancel: path.optional(),
  attach: unsupported,
});

export type PublishDocument = z.infer<typeof publishSchema>;
export type NotifyDocument = z.infer<typeof notifySchema>;
