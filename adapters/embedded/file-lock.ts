import { closeSync, openSync } from 'node:fs';
import { tryLock } from 'fs-native-extensions';

/** Takes a lock that the operating system gives back when the process ends, however it ends. */
export function tryFileLock(path: string, { shared = false } = {}): (() => void) | undefined {
  const descriptor = openSync(path, 'a+');
  if (tryLock(descriptor, { shared })) return () => closeSync(descriptor);
  closeSync(descriptor);
  return undefined;
}
