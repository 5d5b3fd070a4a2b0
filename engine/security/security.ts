import { codes } from '../../adapters/errors/codes.ts';
import type { Findings } from '../app/findings.ts';
import type { Config } from '../config/config.ts';
import { isUnset } from '../config/placeholders.ts';
import { readJwtSettings } from './jwt-settings.ts';
import { POLICIES, type Policy, readPolicy } from './policies.ts';
import { type Access, defaultAccess } from './route-defaults.ts';
import { TokenVerifier } from './token-verifier.ts';
import { readWebhookProvider, type WebhookProvider } from './webhook-signature.ts';

const SHORTEST_SOUND_SECRET_BYTES = 32;

/** An app's guards. Each is read when something needs it, so a fault in one blocks only its own users. */
export class Security {
  readonly #config: Config;
  readonly #appName: string;
  #tokens: TokenVerifier | undefined;

  constructor(config: Config, appName: string) {
    this.#config = config;
    this.#appName = appName;
  }

  tokens(): TokenVerifier {
    this.#tokens ??= new TokenVerifier(readJwtSettings(this.#config));
    return this.#tokens;
  }

  get policyIds(): string[] {
    return this.#config.keys(POLICIES);
  }

  policy(id: string): Policy | undefined {
    return this.policyIds.includes(id) ? readPolicy(this.#config, id, this.#appName) : undefined;
  }

  defaultsFor(path: string): Access {
    return defaultAccess(this.#config, path);
  }

  webhookProvider(name: string): WebhookProvider {
    return readWebhookProvider(this.#config, name);
  }

  /** Checks the JWT settings, if there are any, whether or not a route uses them. */
  lint(findings: Findings): void {
    if (!this.#config.raw('tesseraql.security.jwt')) return;
    try {
      const { key } = this.tokens().settings;
      if (!('secret' in key) || key.secret.length >= SHORTEST_SOUND_SECRET_BYTES) return;
      const problem = `has fewer than ${SHORTEST_SOUND_SECRET_BYTES} bytes, so it can be guessed from any one token`;
      findings.add('warning', this.#config.error(codes.weakSecret, 'tesseraql.security.jwt.secret', problem));
    } catch (error) {
      if (!isUnset(error)) throw error;
    }
  }
}
