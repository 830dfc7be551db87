// The real command on the shop, with a DynamoDB Local of its own on disk, as `npm start` runs it.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { newOrder } from './inputs.js';
import { type Row, row } from './rows.js';
import type { Wire } from './wire.js';

const STARTS = 2;
const ORDERS = 20;

async function runDev(data: string): Promise<{ seconds: number; delays: number[] }> {
  const start = performance.now();
  const command = ['--import', 'tsx', 'bin/eventspine.ts', 'dev', '--port', '0', '--data', data];
  const child = spawn(process.execPath, command, { stdio: ['ignore', 'pipe', 'inherit'], timeout: 90_000 });
  const closed = once(child, 'close');
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  async function lineWith(text: string): Promise<string> {
    for (;;) {
      const { value, done } = await lines.next();
      assert.ok(!done, `eventspine dev ended before it printed "${text}".`);
      if (value.includes(text)) return value;
    }
  }
  const timeOf = (line: string): number => Date.parse(`2000-01-01T${line.slice(0, 12)}Z`);
  try {
    await lineWith('Ctrl-C');
    const seconds = (performance.now() - start) / 1000;
    const { url } = JSON.parse(readFileSync(join(data, 'dev.json'), 'utf8'));
    const delays: number[] = [];
    while (delays.length < ORDERS) {
      const reply = await fetch(`${url}/ordering/PlaceOrder`, { method: 'POST', body: JSON.stringify(newOrder()) });
      assert.equal(reply.status, 200, await reply.text());
      const committed = timeOf(await lineWith('committed by PlaceOrder'));
      delays.push(timeOf(await lineWith('done: StartFulfillment')) - committed);
    }
    return { seconds, delays };
  } finally {
    child.kill('SIGINT');
    await closed;
  }
}

export async function* dev(_: Wire, folder: string): AsyncGenerator<Row> {
  const runs = [];
  for (let at = 0; at < STARTS; at++) runs.push(await runDev(join(folder, `dev-${at}`)));
  const seconds = runs.map((one) => one.seconds);
  const delays = runs.flatMap((one) => one.delays);
  yield row('eventspine dev, seconds until ready', seconds, '<', 10);
  yield row("eventspine dev, ms from commit to subscriber's commit", delays, '<', 150);
}
