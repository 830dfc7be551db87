// The keys of webhook deliveries, without their events. Those in `whole` are from a release that knew no parts and
// ignored the query. The others are of a delivery with a signed query, one without a query, and one of 250 events whose
// first two parts are committed.
import { readFileSync } from 'node:fs';
import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { expect, it } from 'vitest';
import { createTable } from '../support/aws-ports.js';
import { numbersIn, post } from './webhooks-app.js';

const { now, ...sets } = JSON.parse(readFileSync(new URL('webhooks.json', import.meta.url), 'utf8'));

async function open(set: 'whole' | 'items') {
  const { table, store } = await createTable();
  for (const Item of sets[set]) await table.client.send(new PutItemCommand({ TableName: table.name, Item }));
  return { send: (count, options) => post(store, now + 1000, count, options), numbers: () => numbersIn(table) };
}

it('a delivery that an earlier release accepted is a repeat, however many events it gives', async () => {
  const { send, numbers } = await open('whole');
  const statuses = [await send(99, { id: 'a' }), await send(250, { id: 'a' }), await send(1, { query: '?order=1' })];
  expect([statuses, await numbers()]).toEqual([[200, 200, 200], []]);
});

it('a stored key with a signed query tells that delivery from another', async () => {
  const { send, numbers } = await open('items');
  const statuses = [await send(1, { query: '?order=1' }), await send(1, {}), await send(1, { query: '?order=2' })];
  expect([statuses, await numbers()]).toEqual([[200, 200, 202], [0]]);
});

it('two resends at once commit the missing part of a stored delivery once', async () => {
  const { send, numbers } = await open('items');
  expect((await Promise.all([send(250, { id: 'b' }), send(250, { id: 'b' })])).sort()).toEqual([200, 202]);
  expect(await numbers()).toEqual(Array.from({ length: 52 }, (_, index) => 198 + index));
});
