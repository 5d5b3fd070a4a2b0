import { textOf } from '../../adapters/values/structured.ts';
import { count, type Exact, type Value } from '../../adapters/values/value.ts';
import { absolute, expressionError, requireNumber, toWhole } from './arithmetic.ts';
import { compare } from './comparison.ts';

/** A function's arity is its number of declared parameters. */
type Implementation = (...operands: Value[]) => Value;

/** A pattern that must match a whole string. Throws a SyntaxError if it is none. */
export function wholeMatch(pattern: string): RegExp {
  const [, flags = '', body = ''] = /^(?:\(\?([is]+)\))?(.*)$/s.exec(pattern) ?? [];
  // Unicode mode knows `\p{L}`, but refuses `\-` and `[\w-.]`, which are common in Java patterns.
  const portable = body.replace(/(\\[dsw])-|\\(.)/gis, (escaped, group?: string, character = '') => {
    if (group) return `${group}\\x2d`;
    return /[!-/:-@[-`{-~ ]/.test(character) ? `\\x${character.charCodeAt(0).toString(16)}` : escaped;
  });
  return new RegExp(`^(?:${new RegExp(portable, 'u').source})$`, `u${flags}`);
}

let lastPattern = { source: '', expression: wholeMatch('') };

function matches(text: string, source: string): boolean {
  try {
    if (lastPattern.source !== source) lastPattern = { source, expression: wholeMatch(source) };
  } catch {
    throw expressionError(`matches() was given '${source}', which is not a regular expression.`);
  }
  return lastPattern.expression.test(text);
}

function ofText(work: (text: string) => Value): Implementation {
  return (value) => (value === null ? null : work(textOf(value)));
}

function textTest(test: (text: string, other: string) => boolean): Implementation {
  return (a, b) => a !== null && b !== null && test(textOf(a), textOf(b));
}

function ofNumber(name: string, work: (number: Exact) => Value): [string, Implementation] {
  return [name, (value) => (value === null ? null : work(requireNumber(value, `${name}()`)))];
}

function extreme(name: string, sign: number): [string, Implementation] {
  const pick: Implementation = (a, b) => {
    if (a === null || b === null) return null;
    return sign * compare(requireNumber(a, `${name}()`), requireNumber(b, `${name}()`)) >= 0 ? a : b;
  };
  return [name, pick];
}

export const functions: ReadonlyMap<string, Implementation> = new Map<string, Implementation>([
  ['length', ofText((text) => count(text.length))],
  ['lower', ofText((text) => text.toLowerCase())],
  ['upper', ofText((text) => text.toUpperCase())],
  ['trim', ofText((text) => text.trim())],
  ['contains', textTest((text, other) => text.includes(other))],
  ['startsWith', textTest((text, other) => text.startsWith(other))],
  ['endsWith', textTest((text, other) => text.endsWith(other))],
  ['matches', textTest(matches)],
  ofNumber('abs', absolute),
  ...(['floor', 'ceil', 'round'] as const).map((name) => ofNumber(name, (number) => toWhole(number, name))),
  extreme('min', -1),
  extreme('max', 1),
  ['coalesce', (a, b) => a ?? b],
]);
