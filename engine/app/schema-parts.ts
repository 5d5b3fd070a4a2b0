import * as z from 'zod';
import { type Code, codes } from '../../adapters/errors/codes.ts';
import { nearest, nearMiss } from '../../adapters/errors/suggest.ts';
import { DURATION_SYNTAX, parseDuration } from '../config/duration.ts';
import type { Findings } from './findings.ts';
import { homeOf } from './misplaced-keys.ts';
import { isMapping, type KeyPath, type YamlDocument } from './yaml-document.ts';

/** A map with exactly these keys. An unknown key's issue carries the valid ones as its message. */
export function mapping<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) => (issue.code === 'unrecognized_keys' ? Object.keys(shape).join(' ') : undefined),
  });
}

export const scalar = z.union([z.string(), z.number(), z.boolean()], 'must be a single value');

/** YAML reads a bare `true` or `1` as a value of its own. */
export const expressionText = scalar.transform(String);

export const duration = expressionText.refine((text) => (parseDuration(text) ?? 0) > 0, `must be ${DURATION_SYNTAX}`);

/** A key of the format that this version does not run. It is read so that it can be refused by name. */
export const unsupported = z.unknown().optional();

export const name = z
  .string()
  .min(1)
  .max(200)
  .regex(/^[^\s\p{Cc}]*$/u, 'must not contain spaces');

const KINDS: Readonly<Record<string, string>> = {
  string: 'text',
  int: 'a whole number',
  number: 'a number',
  boolean: 'true or false',
  object: 'a map',
  record: 'a map',
  array: 'a list',
};

function describe(value: unknown): string {
  if (value === null) return 'empty';
  if (Array.isArray(value)) return 'a list';
  return isMapping(value) ? 'a map' : `'${String(value).slice(0, 60)}'`;
}

/** The way out where YAML has given a value another type than its author meant. */
function quotingAdvice(expected: string, input: unknown): string {
  if (expected === 'string') return ['number', 'boolean'].includes(typeof input) ? '. Put it in quotes' : '';
  const unquoted = expected === 'boolean' ? /^(?:true|false)$/ : /^(?:0|-?[1-9]\d{0,14})$/;
  const isQuoted = ['boolean', 'number'].includes(expected) && typeof input === 'string' && unquoted.test(input);
  return isQuoted ? '. Remove the quotes' : '';
}

function problemOf(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return 'is required';
  const found = `, and is ${describe(issue.input)}`;
  switch (issue.code) {
    case 'invalid_type':
      return `must be ${KINDS[issue.expected] ?? issue.expected}${found}${quotingAdvice(issue.expected, issue.input)}`;
    case 'invalid_value':
      return `must be ${issue.values.length > 1 ? 'one of ' : ''}${issue.values.join(', ')}${found}`;
    case 'too_small':
      return typeof issue.input === 'number' ? `must be at least ${issue.minimum}${found}` : 'must not be empty';
    case 'too_big':
      return `must be at most ${issue.maximum}${typeof issue.input === 'number' ? found : ' long'}`;
    default:
      return undefined;
  }
}

export function keyName(path: KeyPath): string {
  return path.map((key, i) => (typeof key === 'number' ? `[${key}]` : `${i > 0 ? '.' : ''}${String(key)}`)).join('');
}

const levelName = (path: KeyPath): string => (path.length > 0 ? `under ${keyName(path)}` : 'at the top level');

/** Checks a document against its schema. `codeOf` gives the code for a fault at a path. */
export function validate<T>(
  schema: z.ZodType<T>,
  document: YamlDocument,
  findings: Findings,
  codeOf: (path: KeyPath, isMissing: boolean) => Code,
): T | undefined {
  const result = schema.safeParse(document.data, { error: problemOf });
  const issues = result.error?.issues ?? [];
  const meant = new Set<string>();
  for (const issue of issues) {
    for (const key of issue.code === 'unrecognized_keys' ? issue.keys : []) {
      const names = issue.message.split(' ');
      const home = nearMiss(key, names) ? undefined : homeOf(key, issue.path, schema);
      const valid = home ? key : String(nearest(key, names));
      meant.add(keyName([...(home ?? issue.path), valid]));
      const advice = home ? `It belongs ${levelName(home)}` : `The nearest valid key is '${valid}'`;
      findings.error(
        codes.unknownKey,
        `There is no key '${key}'${home || issue.path.length > 0 ? ` ${levelName(issue.path)}` : ''}. ${advice}.`,
        document.placeOf([...issue.path, key]),
      );
    }
  }
  for (const { code, path, message } of issues) {
    const isMissing = message === 'is required';
    // A key that is missing because it is misspelt or misplaced is one mistake.
    if (code === 'unrecognized_keys' || (isMissing && meant.has(keyName(path)))) continue;
    findings.error(
      codeOf(path, isMissing),
      `${path.length > 0 ? `'${keyName(path)}'` : 'The document'} ${message}.`,
      document.placeOf(path),
    );
  }
  return result.data;
}
