import type { Place } from '../../adapters/errors/daybook-error.ts';
import { nearMiss } from '../../adapters/errors/suggest.ts';
import { refuseComputedAttribute } from './html-safety.ts';
import { ExpressionParser } from './parse-expression.ts';
import { type Context, type Element, malformed, type Source, type Tag, unsupported } from './syntax.ts';

// Thymeleaf gives these a meaning, so they must not pass for attributes to set.
const FOREIGN = (
  'switch case object field errors errorclass remove include substituteby assert ref attr attrappend attrprepend ' +
  'classappend styleappend alt-title lang-xmllang xmlbase xmllang xmlspace block'
).split(' ');
const OFTEN_MISSPELT = ['text', 'utext', 'each', 'unless', 'with', 'replace', 'insert', 'fragment', 'href'];
const LOOKALIKE_ATTRIBUTES = ['width', 'inert', 'href'];

export interface Directive {
  /** Without `th:`. */
  readonly name: string;
  readonly value: string;
  readonly place: Place;
}

export function newElement(tag: Tag | undefined, place: Place): Element {
  return { kind: 'element', place, tag, children: [], conditions: [], locals: [] };
}

function declareFragment(element: Element, parser: ExpressionParser, source: Source, place: Place): void {
  const name = parser.selector();
  if (source.fragments.has(name)) throw malformed(`There are two fragments called '${name}'.`, place);
  source.fragments.set(name, element);
  if (!parser.take('(') || parser.take(')')) return;
  element.parameters = parser.list(() => parser.definition());
  parser.expect(')');
}

function declareLoop(element: Element, parser: ExpressionParser, source: Source, place: Place): void {
  const item = parser.definition();
  const status = parser.take(',') ? parser.definition() : `${item}Stat`;
  source.definedNames.add(status);
  parser.expect(':');
  element.loop = { item, status, expression: parser.expression(), place };
}

function computeAttribute({ tag }: Element, { name, place }: Directive, parser: ExpressionParser): void {
  if (FOREIGN.includes(name) || !/^[a-z][\w:.-]*$/.test(name)) throw unsupported(`th:${name}`, place);
  const meant = LOOKALIKE_ATTRIBUTES.includes(name) ? undefined : nearMiss(name, OFTEN_MISSPELT);
  if (meant) throw unsupported(`th:${name}`, place, `Did you mean th:${meant}?`);
  if (!tag) throw unsupported(`th:${name} on a block`, place, 'A block has no tag to put an attribute on.');
  refuseComputedAttribute(tag.name, name, place);
  tag.attributes.set(name, { expression: parser.expression(), place });
}

/** Records a `th:` attribute on its element, whose content is read as `context`. */
export function applyDirective(element: Element, directive: Directive, context: Context, source: Source): void {
  const { name, value, place } = directive;
  const parser = new ExpressionParser(value, 0, source, place);
  const isText = name === 'text' || name === 'utext';
  if (isText || name === 'insert' || name === 'replace') {
    if (element.content || element.inclusion)
      throw malformed('An element can have only one of th:text, th:utext, th:insert and th:replace.', place);
    if (name !== 'replace' && element.tag?.closing === '')
      throw malformed(`<${element.tag.name}> has no content for th:${name} to fill.`, place);
    if (context === 'script' || (context === 'css' && !isText))
      throw unsupported(`th:${name} in a ${context === 'css' ? 'style sheet' : 'script'}`, place);
  }

  if (isText) {
    element.content = { kind: 'insertion', expression: parser.expression(), isRaw: name === 'utext', context, place };
  } else if (name === 'insert' || name === 'replace') {
    element.inclusion = { expression: parser.inclusion(), keepsTag: name === 'insert', place };
  } else if (name === 'if' || name === 'unless') {
    element.conditions.push({ expression: parser.expression(), wanted: name === 'if', place });
  } else if (name === 'with') {
    for (const local of parser.assignments()) element.locals.push({ name: local.name, expression: local.value, place });
  } else if (name === 'each') declareLoop(element, parser, source, place);
  else if (name === 'fragment') declareFragment(element, parser, source, place);
  else computeAttribute(element, directive, parser);
  parser.expectEnd();
}
