import pg from 'pg';
import { BIND } from './chunk-workloads.ts';

const SLICE = 500;

function sendSlice(client, statements) {
  return new Promise((resolve, reject) => {
    const submit = (connection) => {
      connection.stream.cork();
      for (const statement of statements) {
        connection.bind(statement);
        connection.execute({});
      }
      connection.sync();
      connection.stream.uncork();
    };
    client.query({ submit, handleCommandComplete() {}, handleError: reject, handleReadyForQuery: resolve });
  });
}

/**
 * The ceiling for a statement that runs once for each row: no engine, a slice in one round trip, and the next read
 * meanwhile. It cannot skip, so `reader` has to leave bad rows out.
 */
export async function runBareProtocol(url, { reader, writers }) {
  const [source, target] = [0, 1].map(
    () => new pg.Client({ connectionString: url, types: { getTypeParser: () => String } }),
  );
  await Promise.all([source.connect(), target.connect()]);
  const startedAt = performance.now();
  const columnsOf = writers.map((writer) => Array.from(writer.matchAll(BIND), ([, column]) => column));
  for (const [i, writer] of writers.entries()) {
    let count = 0;
    await target.query(`prepare writer${i} as ${writer.replace(BIND, () => `$${++count}`)}`);
  }
  await target.query('prepare mark as update peer_checkpoint set last_key = $1');
  await source.query(`begin; declare source cursor for ${reader}`);

  const fetch = () => source.query(`fetch ${SLICE} from source`);
  for (let next = fetch(), { rows } = await next; rows.length > 0; { rows } = await next) {
    next = fetch();
    const writes = rows.map((row) => {
      const i = Number(row.is_reversal === 't');
      return { statement: `writer${i}`, values: columnsOf[i].map((column) => row[column]) };
    });
    // What comes before one Sync is one transaction.
    await sendSlice(target, [...writes, { statement: 'mark', values: [rows.at(-1).id] }]);
  }
  const workMs = performance.now() - startedAt;
  await Promise.all([source.end(), target.end()]);
  return { workMs, processMs: workMs };
}
