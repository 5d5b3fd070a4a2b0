import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { withUrl } from './databases.ts';

/**
 * Stands between Daybook and the tests' server. `decide` sees what a client sends, and may answer 'lose' (cut the
 * connection instead), 'loseAnswer' (deliver it, and cut the client off), or 'withhold' (stop passing it anything).
 * While `deafensListeners` is true, a connection that has sent LISTEN is passed nothing, and stays open.
 */
export async function startProxy(url, whenFinished = onTestFinished) {
  const { hostname, port } = new URL(url);
  const sockets = new Set();
  const proxy = { decide: () => undefined, deafensListeners: false };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: hostname, port: Number(port || 5432), noDelay: true });
    for (const socket of [client, upstream]) sockets.add(socket.on('error', () => {}));
    let fate = null;
    let isListener = false;
    client.on('data', (bytes) => {
      isListener ||= bytes.includes('LISTEN ');
      fate ??= proxy.decide(bytes);
      if (fate === 'lose') client.destroy();
      else if (fate !== 'withhold') upstream.write(bytes);
    });
    upstream.on('data', (bytes) => {
      if (fate === 'loseAnswer') client.destroy();
      else if (!(isListener && proxy.deafensListeners)) client.write(bytes);
    });
    client.on('close', () => upstream.end());
    upstream.on('close', () => client.end());
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  whenFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return Object.assign(proxy, { url: withUrl(url, { port: server.address().port }) });
}
