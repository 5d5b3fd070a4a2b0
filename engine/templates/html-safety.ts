import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError, type Place } from '../../adapters/errors/daybook-error.ts';
import { unsupported } from './syntax.ts';

/** A stretch of a computed text: the template's own words, or data. */
export interface Piece {
  readonly text: string;
  readonly isData: boolean;
}

const words = (text: string): ReadonlySet<string> => new Set(text.split(' '));

const ENTITIES: Readonly<Record<string, string>> = {
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  '"': '&quot;',
  "'": '&#39;',
};
const ACTIVE_TAGS = words('script base meta link iframe frame object embed applet param animate set');
const ACTIVE_ATTRIBUTE = /^(?:on|srcdoc$|srcset$|imagesrcset$|ping$|xmlns)/;
const URL_ATTRIBUTES = words('href src action formaction background poster cite longdesc usemap manifest xlink:href');
const DATA_SCHEMES = words('http: https: mailto: tel: cid:');
const CODE_SCHEMES = words('javascript: vbscript: data:');
const INLINE_IMAGE = /^data:image\/(?:png|gif|jpeg|webp);base64,[\w+/=\s]*$/i;
const WHOLE_TAG =
  /<\/?(?!script|style)[a-z][a-z\d]*(?:\s+[\w:-]+(?:=(?:"[^"<]*"|'[^'<]*'|[^\s"'<>]+))?){0,99}\s*\/?>/gi;
const CSS_WORDS = /^[\p{L}\p{M}\p{N} #%.,_+-]*$/u;

export const joined = (pieces: readonly Piece[]): string => pieces.map(({ text }) => text).join('');

export function escapeHtml(text: string): string {
  return text.replace(/[&<>"']/g, (character) => ENTITIES[character] ?? character);
}

/** The template's own markup as it is, and data escaped. Escaping protects data only between tags. */
export function rawHtml(pieces: readonly Piece[]): string {
  if (pieces.some(({ text, isData }) => !isData && /<(?! )/.test(text.replace(WHOLE_TAG, '.')))) {
    throw new DaybookError(
      codes.unsupportedMarkup,
      'Unescaped text may hold only whole tags, other than <script> and <style>. Set an attribute with th:<name>.',
    );
  }
  return pieces.map(({ text, isData }) => (isData ? escapeHtml(text) : text)).join('');
}

/** Data may be lengths, colours and font names. It cannot end a declaration, load a URL or leave its element. */
export function css(pieces: readonly Piece[]): string {
  const isHarmless = (text: string): boolean =>
    text.length <= 2000 && CSS_WORDS.test(text.replace(/'([^']*)'|"([^"]*)"/g, '$1$2'));
  return pieces.map(({ text, isData }) => (!isData || isHarmless(text) ? text : 'unset')).join('');
}

function isSafeUrl(attribute: string, pieces: readonly Piece[]): boolean {
  if (!pieces.some(({ isData }) => isData)) return true;
  // Browsers pass over control characters and spaces in looking for a scheme.
  const url = joined(pieces).replace(/[\p{Cc}\s]/gu, '');
  const scheme = /^[a-z][a-z\d+.-]*:/i.exec(url)?.[0].toLowerCase();
  // A mail program reads two leading slashes as a network share.
  if (scheme === undefined) return !/^[/\\]{2}/.test(url);
  if (DATA_SCHEMES.has(scheme) || (attribute === 'src' && INLINE_IMAGE.test(url))) return true;
  const [first] = pieces;
  return !CODE_SCHEMES.has(scheme) && first?.isData === false && first.text.toLowerCase().startsWith(scheme);
}

export function attributeValue(attribute: string, pieces: readonly Piece[]): string {
  if (URL_ATTRIBUTES.has(attribute) && !isSafeUrl(attribute, pieces)) return 'about:invalid';
  return escapeHtml(attribute === 'style' ? css(pieces) : joined(pieces));
}

/** Refuses the attributes in which no escaping makes a value harmless. */
export function refuseComputedAttribute(tag: string, attribute: string, place: Place): void {
  if (ACTIVE_TAGS.has(tag) || ACTIVE_ATTRIBUTE.test(attribute))
    throw unsupported(`th:${attribute} on <${tag}>`, place, 'A value there could run code or load a document.');
}
