/** What a scheduler branches on. */
export const EXIT = {
  done: 0,
  failed: 1,
  cannotRun: 2,
  skippedByPolicy: 3,
} as const;
