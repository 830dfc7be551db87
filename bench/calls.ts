// Five calls beside five steps, on the stack that `eventspine dev` runs: from the request to the run's end. And from
// that end to the answer of a request that waits for it.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { Output } from '../lib/local/output.js';
import { readCdkApp } from '../lib/local/synth.js';
import { SECOND } from '../lib/model/duration.js';
import { inParallel } from '../lib/runtime/support/concurrency.js';
import { times } from './inputs.js';
import { startLocalStack } from './local-stack.js';
import { inTurns, type Row, ratios, row } from './rows.js';
import type { Wire } from './wire.js';

const [WARM_UP_RUNS, TIMED_RUNS] = [60, 50];
const [ROUNDS, RUNS_IN_A_ROUND, RUNS_AT_ONCE] = [5, 100, 16];

type Kind = 'steps' | 'calls';

export async function* calls(_: Wire, folder: string): AsyncGenerator<Row> {
  const waiting = new Map<string, () => void>();
  function report(output: Output): void {
    const message = output.kind === 'metric' || output.kind === 'text' ? '' : output.record.message;
    waiting.get(/^done: (?:Work|Asked) "(.+)" is completed$/.exec(message)?.[1] ?? '')?.();
  }
  const stack = await startLocalStack({
    app: { ...readCdkApp(process.cwd()), command: 'node --import tsx bench/apps/processes-cdk.ts' },
    port: 0,
    dataDir: join(folder, randomUUID()),
    report,
  });
  const timeRun = async (kind: Kind): Promise<number> => {
    const [id, began] = [`${kind} ${randomUUID()}`, performance.now()];
    const ended = new Promise<void>((resolve) => waiting.set(id, resolve));
    const reply = await fetch(`${stack.servers.url}/work/Begin`, { method: 'POST', body: JSON.stringify({ id }) });
    assert.ok(reply.ok, await reply.text());
    await ended;
    return performance.now() - began;
  };
  /** The run's end is when its process logs the commit. */
  const timeAnswer = async (): Promise<number> => {
    const id = randomUUID();
    const endedAt = new Promise<number>((resolve) => waiting.set(id, () => resolve(performance.now())));
    const url = `${stack.servers.url}/asked/Asked?wait=10`;
    const reply = await fetch(url, { method: 'POST', body: JSON.stringify({ id }) });
    assert.equal(reply.status, 200, await reply.text());
    return performance.now() - (await endedAt);
  };
  const rateOf = async (kind: Kind, count: number): Promise<number> => {
    const began = performance.now();
    await inParallel(
      times(count, () => kind),
      RUNS_AT_ONCE,
      async () => void (await timeRun(kind)),
    );
    return (count * SECOND) / (performance.now() - began);
  };
  const ofBoth = (take: (kind: Kind) => Promise<number>): Record<Kind, () => Promise<number>> => ({
    steps: () => take('steps'),
    calls: () => take('calls'),
  });
  try {
    await inTurns(
      1,
      ofBoth((kind) => rateOf(kind, WARM_UP_RUNS)),
    );
    const ms = await inTurns(TIMED_RUNS, ofBoth(timeRun));
    yield row('Five steps under dev: ms', ms.steps);
    yield row('Five calls under dev: ms', ms.calls);
    yield row('Five calls: times as long as five steps', ratios(ms.calls, ms.steps), '<=', 2);
    const rates = await inTurns(
      ROUNDS,
      ofBoth((kind) => rateOf(kind, RUNS_IN_A_ROUND)),
    );
    yield row('Five steps under dev: runs a second', rates.steps);
    yield row('Five calls under dev: runs a second', rates.calls);
    yield row('Five calls: share of the rate of five steps', ratios(rates.calls, rates.steps), '>=', 0.5);
    await inTurns(WARM_UP_RUNS, { late: timeAnswer });
    const { late } = await inTurns(TIMED_RUNS, { late: timeAnswer });
    yield row("A start with wait=10: ms from the run's end to the answer", late, '<=', 100);
    yield row('A start with wait=10: the longest of those', Math.max(...late));
  } finally {
    await stack.stop();
  }
}
