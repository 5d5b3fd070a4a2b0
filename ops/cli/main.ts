#!/usr/bin/env node
import { setFlagsFromString } from 'node:v8';
import { CommanderError } from 'commander';
import { EXIT } from './exit-codes.ts';
import { buildProgram } from './program.ts';

// A slice's rows can look long-lived to V8, which then makes all later ones in the old generation. That cost a long
// chunk up to 60 MB.
setFlagsFromString('--no-allocation-site-pretenuring');

// A reader such as `head` may leave early, and that is no reason to abandon a run.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

try {
  await buildProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.cannotRun;
  else process.exitCode = (await import('./report-error.ts')).reportError(error);
}
