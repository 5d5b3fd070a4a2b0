import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/support/global-setup.ts'],
    pool: 'forks',
    // Only a hang should meet these. Speed is measured by `npm run bench`.
    testTimeout: 400_000,
    hookTimeout: 400_000,
    maxWorkers: 3,
  },
});
