import type { Cell } from '../values/value.ts';

// A page has a line for each row, with tabs between its cells. It is not JSON, because V8 interns each short string that
// it parses, which costs a long spool some 60 MB.

const NULL = '\\N';
const ESCAPES: Readonly<Record<string, string>> = { '\\': '\\\\', '\t': '\\t', '\n': '\\n', '\0': '\\0' };
const UNESCAPES = Object.fromEntries(Object.entries(ESCAPES).map(([plain, escaped]) => [escaped, plain]));
const SPECIAL = /[\\\t\n\0]/g;

function encodeCell(cell: Cell): string {
  if (cell === null) return NULL;
  return cell.search(SPECIAL) < 0 ? cell : cell.replace(SPECIAL, (plain) => ESCAPES[plain] as string);
}

const decodeCell = (text: string): Cell =>
  text === NULL ? null : text.replace(/\\./g, (escaped) => UNESCAPES[escaped] as string);

/** Pages can be joined as they are. */
export function encodeRows(rows: readonly (readonly Cell[])[]): string {
  return rows.map((row) => `${row.map(encodeCell).join('\t')}\n`).join('');
}

export function decodeRows(page: string): Cell[][] {
  return page
    .split('\n')
    .slice(0, -1)
    .map((line) => (line.includes('\\') ? line.split('\t').map(decodeCell) : line.split('\t')));
}
