// npm run test:oracle -- --programs N [--from SEED] [--faults]
// The script compiles this first, because tsx wraps every closure to keep its name, which slows a long run.
import { setImmediate } from 'node:timers/promises';
import { Command } from 'commander';
import { parseCount } from '../../lib/cli/arguments.js';
import { table } from '../../lib/cli/terminal.js';
import { type Case, generate } from './generate.js';
import { count, countRuns, countSavepoints, totals } from './paths.js';
import type { PlainRun } from './plain-run.js';
import { shrink } from './shrink.js';
import { checkWithFaults, PROGRAMS_AT_ONCE } from './with-faults.js';
import { checkWithoutFaults } from './without-faults.js';

const { programs, from, faults, show, bail } = new Command('npm run test:oracle --')
  .option('--programs <number>', 'how many programs to run', parseCount, 1000)
  .option('--from <seed>', 'the seed of the first', parseCount, 1)
  .option('--faults', `run them in the simulator, ${PROGRAMS_AT_ONCE} at a time`)
  .option('--show <number>', 'how many disagreements to show in full', parseCount, 3)
  .option('--bail', 'stop at the first disagreement, and show it in one line')
  .parse()
  .opts();

count('disagreements', 0);
countSavepoints();
let unhandled: unknown;
process.on('unhandledRejection', (reason) => {
  unhandled = new Error('An unhandled rejection would have ended the process.', { cause: reason });
});

async function check(seed: number, given: Case): Promise<PlainRun[]> {
  unhandled = undefined;
  const runs = await checkWithoutFaults(seed, given).finally(setImmediate);
  if (unhandled) throw unhandled;
  return runs;
}

async function simulated(seed: number): Promise<PlainRun[]> {
  const { report, runs } = await checkWithFaults(seed);
  for (const injected of Object.values(report.faults)) count('faults injected', injected);
  if (unhandled) throw unhandled;
  return runs;
}

async function explain(seed: number, error: Error): Promise<string> {
  const replay = `npm run test:oracle -- --from ${seed} --programs 1${faults ? ' --faults' : ''}`;
  if (bail || totals.disagreements > show) return `Seed ${seed}: ${error.message.split('\n')[0]}`;
  if (faults) return `${error.message}\nReplay it with: ${replay}\n`;
  const errorOf = (given: Case): Promise<Error | undefined> => check(seed, given).then(() => undefined, Object);
  const kindOf = (found?: Error): string | undefined => found?.message.split('\n')[0].replace(/"[^"]*"/g, '');
  const small = await shrink(generate(seed), async (one) => kindOf(await errorOf(one)) === kindOf(error));
  return `Seed ${seed}: ${(await errorOf(small))?.message}\nIn: ${JSON.stringify(small)}\nReplay it with: ${replay}\n`;
}

const started = Date.now();
let told = started;
for (let seed = from; seed < from + programs; seed += faults ? PROGRAMS_AT_ONCE : 1) {
  try {
    countRuns(await (faults ? simulated(seed) : check(seed, generate(seed))));
  } catch (error) {
    count('disagreements');
    console.log(await explain(seed, error as Error));
    if (bail) break;
  }
  if (Date.now() - told < 10_000) continue;
  told = Date.now();
  console.error(`${seed - from} of ${programs} programs, ${totals.disagreements} disagreements`);
}
console.log(table(['programs', String(programs)], Object.entries(totals).sort()).join('\n'));
console.log(`in ${Math.round((Date.now() - started) / 1000)} s`);
process.exitCode = totals.disagreements > 0 ? 1 : 0;
