import { createSchema } from './app.ts';
import { createCreditApp } from './credit-app.ts';
import { startProxy } from './proxy.ts';

/** SQL that makes the update of an account fail with an SQLSTATE, the first `times` times. A sequence counts the tries. */
export const failingAt = (id, state, times = 1) => `
  create sequence tries_${id};
  create function fail_${id}() returns trigger language plpgsql as $$ begin
    if nextval('tries_${id}') <= ${times} then raise 'not now' using errcode = '${state}'; end if;
    return new;
  end $$;
  create trigger fail_${id} before update of balance on account for each row when (new.id = ${id})
    execute function fail_${id}();`;

/** A credit app that reaches `main` through a proxy. */
export async function behindProxy(options) {
  const schema = await createSchema();
  const proxy = await startProxy(schema.url);
  const app = await createCreditApp({ database: { ...schema, url: proxy.url }, ...options });
  return { app, proxy, engine: await app.engine() };
}

/** Gives `fate` to the first request that has all of `marks` in it. */
export function once(proxy, fate, ...marks) {
  proxy.decide = (bytes) => {
    if (!marks.every((mark) => bytes.includes(mark))) return undefined;
    proxy.decide = () => undefined;
    return fate;
  };
}
