// `npm run bench` compiles this first: tsx wraps every closure to keep its name, which deployed code does not pay for.
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Argument, Command } from 'commander';
import { startDynamoDbLocal } from '../lib/local/dynamodb-local.js';
import { goOffline } from '../lib/local/offline.js';
import { atRest } from './at-rest.js';
import { calls } from './calls.js';
import { coldStart } from './cold-start.js';
import { cost } from './cost.js';
import { cpu } from './cpu.js';
import { dev } from './dev.js';
import { withoutLogs } from './handlers.js';
import { longRunCosts } from './long-runs.js';
import { hotCallers, order } from './order.js';
import { indexing, lists } from './reading.js';
import { type Row, type Section, STATED } from './rows.js';
import { memory, scale } from './scale.js';
import { hotDeliveries, speed } from './speed.js';
import { healthySweep } from './sweep.js';
import { crowd, kit, loneTimers, rateLimit } from './time.js';
import { startWire } from './wire.js';
import { workflows } from './workflows.js';

const SECTIONS = {
  cost,
  'at-rest': atRest,
  cpu,
  speed,
  'cold-start': coldStart,
  dev,
  sweep: healthySweep,
  scale,
  memory,
  timers: loneTimers,
  crowd,
  'rate-limit': rateLimit,
  kit,
  lists,
  indexing,
  workflows,
  calls,
  'long-runs': longRunCosts,
  group: hotDeliveries,
  order,
  callers: hotCallers,
};

const program = new Command('npm run bench --')
  .addArgument(new Argument('[sections...]', 'run only these').choices(Object.keys(SECTIONS)))
  .option('--json', 'print an array of {name, value, target, met}')
  .parse();

function format({ name, value, spread = '', target, met }: Row): string {
  const verdict = target === STATED ? '' : `${target.padEnd(8)}${met ? 'met' : 'MISSED'}`;
  return `${name.padEnd(60)}${String(value).padStart(8)}  ${spread.padEnd(18)}${verdict}`.trimEnd();
}

/** Each section has a new DynamoDB Local, so that none is slowed by what another left in it. */
async function run(section: Section, folder: string): Promise<Row[]> {
  const dynamodb = await startDynamoDbLocal();
  const wire = await startWire(dynamodb.endpoint);
  try {
    const rows: Row[] = [];
    for await (const row of section(wire, folder)) rows.push(row);
    return rows;
  } finally {
    await wire.stop();
    await dynamodb.stop();
  }
}

goOffline();
const folder = mkdtempSync(join(tmpdir(), 'eventspine-bench-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
process.on('SIGINT', () => process.exit(130));
const { json } = program.opts();
const print = json ? console.error : console.log;
print(
  `Node ${process.version} on ${cpus().length} cores of ${cpus()[0]?.model}. Medians have their quartiles beside them.`,
);
const rows: Row[] = [];
for (const [name, section] of Object.entries(SECTIONS)) {
  if (program.args.length > 0 && !program.args.includes(name)) continue;
  const start = performance.now();
  const own = await withoutLogs(() => run(section, folder));
  print([`\n${name} (${Math.round((performance.now() - start) / 1000)} s)`, ...own.map(format)].join('\n'));
  rows.push(...own);
}
if (json) console.log(JSON.stringify(rows, ['name', 'value', 'target', 'met'], 2));
