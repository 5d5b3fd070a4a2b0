import { readdirSync, realpathSync, type Stats, statSync } from 'node:fs';
import { isAbsolute, join, relative, resolve, sep } from 'node:path';
import { codes } from '../errors/codes.ts';
import { DaybookError, messageOf } from '../errors/daybook-error.ts';
import { readText } from './read-text.ts';

/** The files of an app, named by their `/`-separated paths from its home. */
export class AppFolder {
  readonly home: string;

  constructor(path: string) {
    this.home = resolve(path);
  }

  isFile(name: string): boolean {
    return this.#stat(name)?.isFile() ?? false;
  }

  isFolder(name: string): boolean {
    return this.#stat(name)?.isDirectory() ?? false;
  }

  /** Whether an existing file is really inside the app, after following links. */
  contains(name: string): boolean {
    const path = relative(realpathSync(this.home), realpathSync(join(this.home, name)));
    return path.split(sep)[0] !== '..' && !isAbsolute(path);
  }

  /** The entries directly in a folder, in name order. Hidden ones are editors' and tools' own. */
  entries(folder: string): string[] {
    if (!this.isFolder(folder)) return [];
    try {
      return readdirSync(join(this.home, folder))
        .filter((entry) => !entry.startsWith('.'))
        .sort();
    } catch (cause) {
      throw new DaybookError(codes.unreadableFile, `The folder cannot be read: ${messageOf(cause)}.`, {
        place: { file: folder },
        cause,
      });
    }
  }

  /** The files at any depth under a folder, in path order. */
  files(folder: string, visited = new Set<string>()): string[] {
    if (!this.isFolder(folder)) return [];
    const real = realpathSync(join(this.home, folder));
    if (visited.has(real)) return [];
    visited.add(real);
    return this.entries(folder).flatMap((entry) => {
      const name = `${folder}/${entry}`;
      return this.isFolder(name) ? this.files(name, visited) : [name];
    });
  }

  read(name: string, maxMiB: number): string {
    return readText(join(this.home, name), name, maxMiB);
  }

  #stat(name: string): Stats | undefined {
    try {
      return statSync(join(this.home, name));
    } catch {
      return undefined;
    }
  }
}
