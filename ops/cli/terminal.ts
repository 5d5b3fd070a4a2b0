/** Data from a database may hold escape sequences, which a terminal would obey. */
export function inert(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, '\uFFFD');
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

const CLEAR_LINE = '\r\x1b[K';
let hasStatusLine = false;

/** A line on stderr that the next output replaces. For a terminal only. */
export function showStatus(text: string): void {
  process.stderr.write(CLEAR_LINE + inert(text).slice(0, (process.stderr.columns || 80) - 1));
  hasStatusLine = true;
}

export function clearStatus(): void {
  if (hasStatusLine) process.stderr.write(CLEAR_LINE);
  hasStatusLine = false;
}

export function print(text: string): void {
  clearStatus();
  process.stdout.write(`${inert(text)}\n`);
}

export function printError(text: string): void {
  clearStatus();
  process.stderr.write(`${inert(text)}\n`);
}

export function printJson(data: unknown): void {
  clearStatus();
  process.stdout.write(`${JSON.stringify(data, null, 2)}\n`);
}
