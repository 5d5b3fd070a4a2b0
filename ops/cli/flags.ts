import type { EngineOptions } from '../../engine/index.ts';
import { printError } from './terminal.ts';

export interface AppFlags {
  readonly app: string;
  readonly env?: string;
  readonly json?: boolean;
  readonly jdbcUrl?: string;
  readonly username?: string;
  readonly password?: string;
  readonly datasource?: string;
}

export function engineOptions({ app, env, jdbcUrl, username, password, datasource }: AppFlags): EngineOptions {
  return {
    app,
    env,
    main: { url: jdbcUrl, username, password, datasource },
    logger: { info: printError, warn: printError },
  };
}

function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** The flags that lead to the same app and database again, with passwords left for the reader to fill in. */
export function repeatedFlags({ app, env, jdbcUrl, username, password, datasource }: AppFlags): string {
  const flags = {
    '--app': app === '.' ? undefined : app,
    '--env': env,
    '--datasource': datasource,
    '--jdbc-url': jdbcUrl?.replace(/(\/\/[^:/]*:).*@/, '$1***@').replace(/(password=)[^&]*/gi, '$1***'),
    '--username': username,
    '--password': password && '***',
  };
  return Object.entries(flags)
    .map(([flag, value]) => (value ? ` ${flag} ${shellWord(value)}` : ''))
    .join('');
}
