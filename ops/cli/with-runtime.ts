import { Runtime } from '../../engine/operations.ts';
import { type AppFlags, engineOptions } from './flags.ts';

export async function withRuntime(flags: AppFlags, work: (runtime: Runtime) => Promise<void> | void): Promise<void> {
  const runtime = new Runtime(engineOptions(flags));
  try {
    await work(runtime);
  } finally {
    await runtime.stop();
  }
}
