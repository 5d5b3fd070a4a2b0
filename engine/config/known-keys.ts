import { codes } from '../../adapters/errors/codes.ts';
import { nearest, nearMiss } from '../../adapters/errors/suggest.ts';
import type { Findings } from '../app/findings.ts';
import { isMapping, type YamlDocument } from '../app/yaml-document.ts';

/** `*` stands for any name. Nothing is checked inside `true`. */
interface KeyTree {
  readonly [key: string]: KeyTree | true;
}

const leaves = (names: string): KeyTree => Object.fromEntries(names.split(' ').map((name) => [name, true]));

const DATASOURCES: KeyTree = {
  '*': leaves(
    'jdbcUrl url username password dialect maximumPoolSize connectionTimeoutMillis minimumIdle idleTimeoutMillis ' +
      'maxLifetimeMillis keepaliveTimeMillis leakDetectionThresholdMillis duckdb',
  ),
};

const OUTBOUND_HTTP: KeyTree = {
  ...leaves('allowedHosts connectTimeout requestTimeout maxResponseBytes'),
  circuitBreaker: leaves('failureThreshold openDuration'),
  credentials: { '*': leaves('type token username password header value allowInsecureAuth') },
};

const NOTIFICATIONS: KeyTree = {
  alerts: leaves('channel checkInterval'),
  channels: {
    '*': leaves(
      'type userOptOut host port transport username password allowInsecureAuth startTls trustStore from to subject template ' +
        'maxAttachmentBytes url secret credential connectTimeout requestTimeout title body',
    ),
  },
};

const SECURITY: KeyTree = {
  jwt: {
    ...leaves(
      'algorithm secret publicKey jwksUri audience issuer clockSkew requireExpiration ' +
        'permissionsClaim rolesClaim groupsClaim loginClaim nameClaim tenantClaim',
    ),
    jwks: leaves('cacheTtl refreshFloor requestTimeout'),
  },
  policies: true,
  defaults: leaves('routes'),
};

const READ: KeyTree = {
  tesseraql: {
    app: leaves('name work'),
    sql: leaves('timeoutSeconds'),
    resultMaterialization: leaves('maxRows onOverflow'),
    batch: {
      ...leaves('nodeId timezone reaperInterval slaSweepInterval'),
      heartbeat: leaves('interval livenessWindow'),
    },
    shutdown: leaves('timeout forceOnTimeout'),
    migrations: leaves('enabled historyName'),
    retention: leaves('sweep jobs events outbox consumedKeys'),
    http: { ...leaves('basePath maxPendingRequests maxWait'), outbound: OUTBOUND_HTTP },
    diagnostics: leaves('batchFailureWarnPercent readinessTtl'),
    notifications: NOTIFICATIONS,
    security: SECURITY,
    connectors: { webhooks: { '*': leaves('secret signatureHeader timestampHeader idHeader tolerance') } },
    inbox: leaves('retentionDays'),
    messaging: leaves('backstop channels'),
    outbox: { ...leaves('maxAttempts backoff'), dispatch: leaves('fixedDelay maxAttempts') },
    datasources: DATASOURCES,
  },
  server: leaves('port address'),
  tenancy: {
    ...leaves('enabled mode tenants required'),
    resolver: leaves('type source'),
    registry: leaves('sql'),
    datasources: DATASOURCES,
  },
};

// Part of the format, and so no misspelling, though nothing here reads them.
const UNREAD = 'files temp transfers metrics duckdb'.split(' ');

/**
 * Reports near misses of the keys that Daybook reads, since a misspelt `datasources` would send a run to the wrong
 * database. Returns the other keys that it does not read.
 */
export function checkConfigKeys(layer: YamlDocument, findings: Findings): string[] {
  const unread: string[] = [];

  function check(value: unknown, known: KeyTree, path: readonly string[]): void {
    if (value !== null && !isMapping(value)) {
      // The value is not shown: it may be a URL with a password.
      const example = path[1] === 'datasources' ? ' such as tesseraql.datasources.main.url' : '';
      findings.error(
        codes.badValue,
        `${path.join('.')} must hold keys${example}, not a value or a list.`,
        layer.placeOf(path),
      );
    }
    for (const [key, inner] of Object.entries(isMapping(value) ? value : {})) {
      const here = [...path, key];
      const expected = Object.hasOwn(known, key) ? known[key] : known['*'];
      if (expected) {
        if (expected !== true) check(inner, expected, here);
        continue;
      }
      const names = Object.keys(known);
      const [head = ''] = key.split('.');
      // Every key of a datasource is ours, so any stranger there is a mistake.
      const meant = path[1] === 'datasources' ? nearest(key, names) : nearMiss(key, names);
      if (names.includes(head)) {
        findings.error(
          codes.unknownKey,
          `'${key}' is one key with dots in it. Write it as nested keys.`,
          layer.placeOf(here),
        );
      } else if (path.length === 0 && key === 'datasources') {
        findings.error(codes.unknownKey, `'${key}' belongs under 'tesseraql'. Indent it.`, layer.placeOf(here));
      } else if (path[0] === 'tesseraql' && key === 'tenancy') {
        findings.error(codes.unknownKey, `'${key}' belongs at the top level, beside 'tesseraql'.`, layer.placeOf(here));
      } else if (meant && !(path.length === 1 && UNREAD.includes(key))) {
        findings.error(
          codes.unknownKey,
          `There is no setting '${here.join('.')}'. The nearest valid key is '${meant}'.`,
          layer.placeOf(here),
        );
      } else if (path.length > 0) {
        if (key === 'datasources')
          findings.error(codes.unknownKey, `'${key}' belongs directly under 'tesseraql'.`, layer.placeOf(here));
        else unread.push(here.join('.'));
      }
    }
  }

  check(layer.data, READ, []);
  return unread;
}
