import { readFileSync } from 'node:fs';

/** The code blocks of a page that start with a comment naming their file. */
export function filesIn(page) {
  const blocks = readFileSync(page, 'utf8').matchAll(/```\w+\n(?:#|--) (\S+\.(?:yml|sql))\n(.*?)```/gs);
  return Object.fromEntries([...blocks].map(([, path, text]) => [path, text]));
}
