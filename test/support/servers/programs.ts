import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';

export const isRoot = process.getuid?.() === 0;

const condaPrefix = (name) => join(tmpdir(), 'daybook-test-programs', name);

function versionedFolders(parent) {
  const versions = existsSync(parent) ? readdirSync(parent).sort((a, b) => Number(b) - Number(a)) : [];
  return versions.map((version) => join(parent, version, 'bin'));
}

function locate(program, conda = program) {
  const folders = [
    ...(process.env.PATH ?? '').split(delimiter),
    '/usr/sbin',
    ...versionedFolders('/usr/lib/postgresql'),
    join(condaPrefix(conda), 'bin'),
  ];
  return folders.map((folder) => join(folder, program)).find((path) => existsSync(path));
}

export function installFromDebian(...packages) {
  if (!isRoot || !locate('apt-get')) return;
  const options = { stdio: 'ignore', env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' } };
  const install = () => spawnSync('apt-get', ['install', '-y', '--no-install-recommends', ...packages], options);
  if (install().status !== 0 && spawnSync('apt-get', ['update'], options).status === 0) install();
}

function installFromCondaForge(name) {
  if (!locate('micromamba')) return;
  spawnSync('micromamba', ['create', '-y', '-p', condaPrefix(name), '--override-channels', '-c', 'conda-forge', name], {
    stdio: 'ignore',
  });
}

/** The path of a program: the machine's own, else Debian's (as root), else conda-forge's (with micromamba). */
export function obtainProgram(program, { debian, conda }) {
  for (const install of [() => {}, () => installFromDebian(debian), () => installFromCondaForge(conda)]) {
    install();
    const path = locate(program, conda);
    if (path) return path;
  }
  throw new Error(`${program} is not installed, and neither apt-get (as root) nor micromamba could install it`);
}

/** Spawn options for a server that refuses to run as root. */
export function unprivileged() {
  const idOfNobody = (flag) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return isRoot ? { uid: idOfNobody('-u'), gid: idOfNobody('-g'), cwd: tmpdir() } : {};
}
