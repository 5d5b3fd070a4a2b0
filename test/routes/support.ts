import { createHmac } from 'node:crypto';
import { SignJWT } from 'jose';
import { expect } from 'vitest';
import { createEventApp, route } from '../support/events.ts';
import { serve } from '../support/serving.ts';

export const SECRET = 'a secret of thirty-two bytes or more';
export const JWT = { secret: SECRET, audience: 'ledger' };
export const PUBLIC = { auth: 'public' };

/**
 * The files of a route at an address such as `POST /orders/{id}`, public unless it says otherwise.
 * A `text` in a statement or rule becomes its file.
 */
export function routeFiles(address, { recipe = 'command-json', ...document }) {
  const [method, path] = address.split(' ');
  const folder = `web${path.replace(/\/$/, '')}`;
  const files = {};
  const withFile = ({ text, ...arm }) => {
    if (text === undefined) return arm;
    const file = `${method.toLowerCase()}-${Object.keys(files).length}.sql`;
    files[`${folder}/${file}`] = text;
    return { file, ...arm };
  };
  const { sql, steps, validate } = document;
  const filed = {
    ...(recipe === 'command-json' && { security: PUBLIC }),
    ...document,
    sql: sql && withFile(typeof sql === 'string' ? { text: sql } : sql),
    steps: steps?.map((step) => ({ ...step, sql: step.sql && withFile(step.sql) })),
    validate: validate && Object.fromEntries(Object.entries(validate).map(([id, rule]) => [id, withFile(rule)])),
  };
  const written = JSON.parse(JSON.stringify(route(address.replace(' ', ''), recipe, filed)));
  return { ...files, [`${folder}/${method.toLowerCase()}.yml`]: written };
}

export const filesOf = (routes) => Object.assign({}, ...Object.entries(routes).map((entry) => routeFiles(...entry)));

/** A route that answers with these expressions. */
export const echo = (body, document) => ({ sql: 'select 1', response: { json: { body } }, ...document });

/** `outcome` is the status, and the error's code if there is one. A body that is not text or bytes is sent as JSON. */
export async function call(url, address, body, headers = {}) {
  const [method, path] = address.split(' ');
  const response = await fetch(url + path, {
    method,
    body: body === undefined || typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body),
    headers: { ...(body !== undefined && { 'content-type': 'application/json' }), ...headers },
  });
  const text = await response.text();
  const json = text ? JSON.parse(text) : undefined;
  const { status } = response;
  return { status, text, json, headers: response.headers, outcome: [status, json?.error?.code].join(' ').trim() };
}

export async function startNode(app, options) {
  const node = await serve(app, options);
  const { url } = node.logs().find((record) => record.url);
  return Object.assign(node, { url, call: (...request) => call(url, ...request) });
}

/** An event app with these routes, by address. */
export const createRouteApp = (routes, { consumers = {}, files, ...options } = {}) =>
  createEventApp(consumers, { ...options, files: { ...filesOf(routes), ...files } });

export async function serveRoutes(routes, options) {
  const app = await createRouteApp(routes, options);
  const node = await startNode(app);
  return { app, node, call: node.call };
}

/** Awaits each `[answer, outcome]` in turn, and reports all that differ. */
export async function expectOutcomes(cases) {
  for (const [title, [send, outcome]] of Object.entries(cases))
    expect.soft((await send()).outcome, title).toBe(outcome);
}

export const nowSeconds = () => Math.floor(Date.now() / 1000);

export async function bearer(claims, { key = Buffer.from(SECRET), ...header } = {}) {
  const token = new SignJWT({ sub: 'u1', aud: 'ledger', exp: nowSeconds() + 600, ...claims });
  return { authorization: `Bearer ${await token.setProtectedHeader({ alg: 'HS256', ...header }).sign(key)}` };
}

export function signed(body, { timestamp = nowSeconds(), secret = SECRET } = {}) {
  const signature = createHmac('sha256', secret).update(`${timestamp}.${body}`).digest('hex');
  return { 'x-tesseraql-timestamp': String(timestamp), 'x-tesseraql-signature': `sha256=${signature}` };
}
