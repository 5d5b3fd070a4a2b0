// Bundles the command. Loading its several hundred modules one by one takes longer than running a small job.
import { chmodSync, readFileSync } from 'node:fs';
import { build } from 'esbuild';

const { bin } = JSON.parse(readFileSync('package.json', 'utf8'));

await build({
  entryPoints: ['ops/cli/main.ts'],
  outfile: bin.daybook,
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  // These find files of their own at run time, or are needed by few commands.
  external: [
    'fs-native-extensions',
    'pg-native',
    'pg-listen',
    'fastify',
    'jose',
    'pino',
    'pino-pretty',
    'nodemailer',
    'htmlparser2',
  ],
  // Its entry for Node is CommonJS, from which nothing unused can be left out.
  alias: { rxjs: './node_modules/rxjs/dist/esm/index.js' },
  // Without a navigator, pg loads all of fetch to learn that it is not on Cloudflare.
  define: { navigator: '{ "userAgent": "Node.js" }' },
  banner: { js: "const require = (await import('node:module')).createRequire(import.meta.url);" },
});
chmodSync(bin.daybook, 0o755);
