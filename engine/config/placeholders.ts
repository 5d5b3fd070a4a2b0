import { codes } from '../../adapters/errors/codes.ts';
import { DaybookError } from '../../adapters/errors/daybook-error.ts';
import { readSecretFile } from '../../adapters/files/secrets.ts';

const MAX_LEVELS = 32;
const MAX_EXPANSIONS = 10_000;
const MAX_LENGTH = 2 ** 20;

export type Environment = Readonly<Record<string, string | undefined>>;

export interface PlaceholderSources {
  readonly environment: Environment;
  readonly appHome: string;
  /** The unexpanded text of the setting at a dotted path. */
  setting(path: string): string | undefined;
  onSecret(value: string): void;
}

const unresolved = (text: string): DaybookError => new DaybookError(codes.unresolvedSetting, text);

class UnsetPlaceholder extends DaybookError {}

/** Whether a setting is written correctly, and only lacks a value in this environment. */
export function isUnset(error: unknown): boolean {
  return error instanceof DaybookError && (error instanceof UnsetPlaceholder || isUnset(error.cause));
}

function variable(name: string, { environment }: PlaceholderSources): string | undefined {
  return Object.hasOwn(environment, name) ? environment[name] : undefined;
}

/** The name and fallback of the placeholder whose content starts at `start`, and the index after it. */
function readPlaceholder(text: string, start: number): { name: string; fallback: string | undefined; end: number } {
  let colon: number | undefined;
  for (let at = start, depth = 1; at < text.length; at++) {
    if (text[at] === '{') depth += 1;
    if (text[at] === ':' && depth === 1) colon ??= at;
    if (text[at] === '}' && --depth === 0) {
      return {
        name: text.slice(start, colon ?? at),
        fallback: colon === undefined ? undefined : text.slice(colon + 1, at),
        end: at + 1,
      };
    }
  }
  throw unresolved("A placeholder is opened with '${' and never closed.");
}

function secret(name: string, sources: PlaceholderSources): string | undefined {
  const [, provider, key = ''] = /^secret\.([^.]*)\.?(.*)$/s.exec(name) ?? [];
  if (provider === 'env') return variable(key, sources);
  if (provider === 'file') return readSecretFile(sources.environment.TESSERAQL_SECRETS_DIR || '/run/secrets', key);
  throw new DaybookError(
    codes.unknownSecretProvider,
    `There is no secret provider '${provider}'. There are 'env' and 'file'.`,
  );
}

/** Replaces `${name}` and `${name:fallback}`. Text from the environment or a secret is taken as it is. */
export function expandPlaceholders(source: string, sources: PlaceholderSources): string {
  let expansions = 0;

  function resolve(name: string, level: number): string | undefined {
    if (name.startsWith('secret.')) {
      const value = secret(name, sources);
      if (value !== undefined) sources.onSecret(value);
      return value;
    }
    const given = variable(name, sources) ?? (name === 'TESSERAQL_APP_HOME' ? sources.appHome : undefined);
    if (given !== undefined) return given;
    const setting = sources.setting(name);
    return setting === undefined ? undefined : expand(setting, level + 1);
  }

  function expand(text: string, level: number): string {
    let result = '';
    let copied = 0;
    for (let open = text.indexOf('${'); open >= 0; open = text.indexOf('${', copied)) {
      const { name, fallback, end } = readPlaceholder(text, open + 2);
      if (level >= MAX_LEVELS || ++expansions > MAX_EXPANSIONS) {
        throw unresolved(`\${${name}} refers to itself, or through more than ${MAX_LEVELS} other placeholders.`);
      }
      const value = resolve(name, level) ?? (fallback === undefined ? undefined : expand(fallback, level + 1));
      if (value === undefined)
        throw new UnsetPlaceholder(
          codes.unresolvedSetting,
          `\${${name}} has no value. Set it, or give a fallback as \${${name}:fallback}.`,
        );
      result += text.slice(copied, open) + value;
      if (result.length > MAX_LENGTH) throw unresolved(`\${${name}} makes the value longer than 1 MiB.`);
      copied = end;
    }
    return result + text.slice(copied);
  }

  return expand(source, 0);
}
