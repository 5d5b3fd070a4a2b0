import { codes } from '../../adapters/errors/codes.ts';
import type { Config } from '../config/config.ts';
import { Section } from '../config/section.ts';

export interface Access {
  readonly auth?: string | undefined;
  readonly policy?: string | undefined;
}

/** `*` stands for anything within one segment, and `**` for any number of segments. */
function globMatches(glob: string, path: string): boolean {
  const source = glob.replace(/\/\*\*(?=\/|$)|\*\*|\W/g, (mark) => {
    if (mark.endsWith('**')) return mark === '**' ? '.*' : '(?:/.*)?';
    return mark === '*' ? '[^/]*' : `\\${mark}`;
  });
  return new RegExp(`^${source}$`).test(path);
}

/** The first entry of `security.defaults.routes` that matches a route's path. */
export function defaultAccess(config: Config, path: string): Access {
  const defaults = new Section(config, ['tesseraql', 'security', 'defaults'], codes.badValue);
  const entries = config.raw(defaults.key('routes')) ?? [];
  if (!Array.isArray(entries)) throw defaults.error('routes', 'must be a list');
  for (const i of entries.keys()) {
    const entry = defaults.at('routes', String(i));
    const glob = entry.required('match');
    if (!/^(?:\/|\*\*)/.test(glob)) throw entry.error('match', 'must start with a slash, as /api/** does');
    if (!globMatches(glob, path)) continue;
    const stranger = config.keys(entry.key()).find((key) => !['match', 'auth', 'policy'].includes(key));
    if (stranger) throw entry.error(stranger, 'is none of match, auth and policy');
    const [auth, policy] = ['auth', 'policy'].map((key) => (entry.isWritten(key) ? entry.required(key) : undefined));
    return { auth, policy };
  }
  return {};
}
