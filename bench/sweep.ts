import assert from 'node:assert/strict';
import { OrderPlaced } from '../examples/shop/contracts.js';
import { call } from '../lib/local/services/service.js';
import { type Run, runBundle, synthesiseApp } from './bundles.js';
import { countSweep, FULFILLMENT, healthyBacklog } from './counts.js';
import { inTurns, type Row, ratios, row } from './rows.js';
import { growth } from './scale.js';
import { cursorItem, putAll } from './tables.js';
import type { Wire } from './wire.js';

const EVENTS = 100_000;

/** Both of the cursor's positions pass over the events, so each is read twice. */
export async function* healthySweep(wire: Wire, folder: string): AsyncGenerator<Row> {
  const [shop, backlog] = await Promise.all([synthesiseApp(wire, folder), healthyBacklog(wire, EVENTS)]);
  const { table, from } = backlog;
  const fixed = (await countSweep(wire, { table, from: from + EVENTS })).length;
  const requests = (await countSweep(wire, backlog)).length;
  yield row('Sweep, requests with no events', fixed);
  yield row('Sweep, further requests per 200 of 100,000 events', ((requests - fixed) / EVENTS) * 200, '<=', 1);

  const take = (count: number) => async (): Promise<Run> => {
    const cursor = cursorItem(FULFILLMENT, OrderPlaced.name, from + EVENTS - count);
    await putAll(wire, table, [cursor]);
    const run = await runBundle(shop('fulfillment sweeper', table), folder, [{}]);
    const Key = { pk: cursor.pk, sk: cursor.sk };
    const { Item } = await call<{ Item: typeof cursor }>(wire.dynamodb, 'GetItem', { TableName: table, Key });
    const end = cursorItem(FULFILLMENT, OrderPlaced.name, from + EVENTS).late?.S ?? '';
    assert.ok((Item.late?.S ?? '') >= end, 'The sweep did not reach the last event.');
    return run;
  };
  const runs = await inTurns(2, { small: take(EVENTS / 10), large: take(EVENTS) });
  const [small = [], large = []] = [runs.small, runs.large].map((some) => some.map(({ peakMb }) => peakMb));
  yield row('Sweep of 10,000 events, peak MB', small);
  yield row('Sweep of 100,000 events, times that memory', ratios(large, small), '<=', 1.2);
  yield* growth('events, sweeper', runs).slice(0, 1);
}
