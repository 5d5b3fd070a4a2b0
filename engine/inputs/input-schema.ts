import * as z from 'zod';
import { expressionText, mapping, scalar } from '../app/schema-parts.ts';

const SCALAR_TYPES = ['string', 'integer', 'number', 'boolean', 'date', 'datetime'] as const;

export type InputType = (typeof SCALAR_TYPES)[number] | 'array' | 'object';

const bound = scalar.refine((value) => /^[+-]?\d+(?:\.\d+)?$/.test(String(value)), 'must be a number');
const length = z.int().min(0);

const rules = {
  format: z.string().optional(),
  min: bound.optional(),
  max: bound.optional(),
  minLength: length.optional(),
  maxLength: length.optional(),
  pattern: scalar.optional(),
  enum: z.array(scalar).min(1).optional(),
};

export const fieldSchema = mapping({
  type: z.enum([...SCALAR_TYPES, 'array', 'object']).optional(),
  ...rules,
  items: mapping({ type: z.enum(SCALAR_TYPES).optional(), ...rules }).optional(),
  required: z.boolean().optional(),
  requiredWhen: expressionText.optional(),
  default: z.unknown().optional(),
  writable: z.boolean().optional(),
  description: z.unknown().optional(),
  classification: z.unknown().optional(),
  mask: z.unknown().optional(),
  widget: z.unknown().optional(),
  domain: z.unknown().optional(),
  codes: z.unknown().optional(),
  policy: z.unknown().optional(),
});

export type FieldDocument = z.infer<typeof fieldSchema>;
