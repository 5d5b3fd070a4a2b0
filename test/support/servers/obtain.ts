/**
 * A server for the tests: the one that `variable` names, else a throwaway one. Where neither is to be had, its tests
 * are skipped with a warning, or fail if CI is set.
 */
export async function obtainServer(name, variable, start) {
  if (process.env[variable]) return { url: process.env[variable], remove: async () => {} };
  try {
    return await start();
  } catch (cause) {
    const problem = `No ${name}: ${cause.message}. Install it, or set ${variable}.`;
    if (process.env.CI) throw new Error(problem, { cause });
    console.warn(`\n${'!'.repeat(100)}\nSKIPPING TESTS. ${problem}\n${'!'.repeat(100)}\n`);
    return undefined;
  }
}
