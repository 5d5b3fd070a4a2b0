import { existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Presence } from '../database/port.ts';
import { tryFileLock } from './file-lock.ts';

/** A run on the embedded database is alive for as long as its process holds a lock in `folder`. */
export function presenceIn(folder: string): Presence {
  mkdirSync(folder, { recursive: true });
  return {
    hold(name) {
      const unlock = tryFileLock(join(folder, name));
      return () => {
        rmSync(join(folder, name), { force: true });
        unlock?.();
      };
    },
    isHeld(name) {
      const path = join(folder, name);
      if (!existsSync(path)) return false;
      // Shared, so that two processes that ask at once do not take each other for the holder.
      const unlock = tryFileLock(path, { shared: true });
      if (!unlock) return true;
      rmSync(path, { force: true });
      unlock();
      return false;
    },
  };
}

export function isAnyonePresent(folder: string): boolean {
  const presence = presenceIn(folder);
  return readdirSync(folder).some((name) => presence.isHeld(name));
}
