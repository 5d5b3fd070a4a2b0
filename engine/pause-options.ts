import { userInfo } from 'node:os';

export interface PauseOptions {
  /** Defaults to the name of the process's user. */
  readonly by?: string | undefined;
  readonly reason?: string | undefined;
}

function processUser(): string {
  try {
    return userInfo().username;
  } catch {
    // In a container, the user may have no name.
    return `uid ${process.getuid?.()}`;
  }
}

export const pausedBy = (by: string | undefined): string => by || processUser();
