// npm run simulate -- --seeds N [--from SEED] [--scenario NAME]
// The script compiles this first, because tsx wraps every closure to keep its name, which slows a long run.
import { Command, Option } from 'commander';
import { simulateTickets } from '../../../examples/tickets/scenario.js';
import { parseCount } from '../../../lib/cli/arguments.js';
import { table } from '../../../lib/cli/terminal.js';
import { withDeathsExplained } from './explained.js';
import { simulateIndexing } from './indexing.js';
import { simulateOrder } from './order.js';
import { simulateRandomWorkflow } from './random-workflow.js';
import { simulateDelivery } from './scenario.js';
import { simulateTenants } from './tenants/scenario.js';

const SCENARIOS = {
  delivery: simulateDelivery,
  indexing: simulateIndexing,
  order: simulateOrder,
  tenants: simulateTenants,
  tickets: (seed: number) => simulateTickets(seed).then(withDeathsExplained),
  workflows: simulateRandomWorkflow,
};

const {
  seeds,
  from,
  scenario: name,
} = new Command('npm run simulate --')
  .option('--seeds <number>', 'how many seeds to run', parseCount, 1000)
  .option('--from <seed>', 'the first seed', parseCount, 1)
  .addOption(new Option('--scenario <name>', 'which app to run').choices(Object.keys(SCENARIOS)).default('delivery'))
  .parse()
  .opts<{ seeds: number; from: number; scenario: keyof typeof SCENARIOS }>();

const totals = {
  events: 0,
  deliveries: 0,
  'plain handlers repeated': 0,
  'dead until redriven': 0,
  'dead for good': 0,
  violations: 0,
};
const faults: Record<string, number> = {};
const started = Date.now();
let told = started;
for (let seed = from; seed < from + seeds; seed++) {
  try {
    const report = await SCENARIOS[name](seed);
    totals.events += report.events;
    totals.deliveries += report.deliveries;
    totals['plain handlers repeated'] += report.repeatedHandlers.length;
    totals['dead until redriven'] += report.curedDeadLetters.length;
    totals['dead for good'] += report.deadLetters;
    for (const [kind, count] of Object.entries(report.faults)) faults[kind] = (faults[kind] ?? 0) + count;
  } catch (error) {
    totals.violations++;
    console.log(
      `${(error as Error).message}\nReplay it with: npm run simulate -- --scenario ${name} --from ${seed} --seeds 1\n`,
    );
  }
  if (Date.now() - told < 5000) continue;
  told = Date.now();
  console.error(`${seed - from + 1} of ${seeds} seeds, ${totals.violations} violations`);
}
console.log(table(['FAULT', 'INJECTED'], Object.entries(faults)).join('\n'));
console.log(`\n${table(['seeds', String(seeds)], Object.entries(totals)).join('\n')}`);
console.log(`in ${Math.round((Date.now() - started) / 1000)} s`);
process.exitCode = totals.violations > 0 ? 1 : 0;
