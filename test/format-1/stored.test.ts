// What format 1 left in users' tables and queues. The fixture is never edited: every later version must open it.
import { readFileSync } from 'node:fs';
import { BatchWriteItemCommand } from '@aws-sdk/client-dynamodb';
import { beforeAll, expect, it } from 'vitest';
import { createTable } from '../support/aws-ports.js';
import { drive, Item, Keep, Make, Seen } from './stored-app.js';

const { now, items, message } = JSON.parse(readFileSync(new URL('stored.json', import.meta.url), 'utf8'));

let app: ReturnType<typeof drive>;
const time = { now: now + 1000 };
beforeAll(async () => {
  const { table, store } = await createTable();
  const RequestItems = { [table.name]: items.map((Item) => ({ PutRequest: { Item } })) };
  await table.client.send(new BatchWriteItemCommand({ RequestItems }));
  app = drive(store, time);
});

it('reads, lists and changes its aggregates, and continues a tombstone', async () => {
  expect(await app.read(Item, 'done')).toEqual({ id: 'done', version: 1, state: { owner: 'a#b', note: '📦' } });
  expect((await app.list(Item, { by: 'a#b' })).items.map(({ id }) => id)).toEqual([
    'dead',
    'done',
    'lost',
    'open',
    'queued',
  ]);
  expect(await app.call(Keep, { id: 'deleted' })).toEqual({ id: 'deleted', version: 3 });
});

it('knows its idempotency keys', async () => {
  expect(await app.call(Make, { id: 'done' }, 'the key')).toEqual({ id: 'done', version: 1 });
});

it('handles a queued message once, and does not repeat a finished delivery', async () => {
  const done = items.find(({ pk, envelope }) => pk.S.startsWith('O#') && envelope.S.includes('Item/done')).envelope.S;
  for (const body of [message, message, done]) expect(await app.receive(body)).toEqual([]);
  expect([await app.read(Seen, 'queued'), await app.read(Seen, 'done')]).toMatchObject([
    { version: 1 },
    { version: 1 },
  ]);
});

it('sweeps on from its cursor, sends its open rows, and redrives its dead ones', async () => {
  time.now += 3_600_000;
  const dead = items.find(({ status }) => status?.S === 'dead').envelope.S;
  for (const body of [...(await app.sweep()), dead]) expect(await app.receive(body)).toEqual([]);
  for (const id of ['lost', 'open', 'dead']) expect(await app.read(Seen, id)).toMatchObject({ version: 1 });
});

it("does not repeat a plain handler's dispatch, or a tick", async () => {
  const unfinished = items.find(({ pk, envelope }) => pk.S.startsWith('D#kept#Plain') && envelope).envelope.S;
  expect(await app.receive(unfinished, 'Plain')).toEqual([]);
  expect(await app.read(Seen, 'plain')).toMatchObject({ version: 1 });

  // The cursor is from before the tick at one o'clock, as if the sweep had died before it could move it.
  const ticks = await app.sweep('Hourly');
  expect(ticks.map((body) => JSON.parse(body).time)).toEqual(['2030-01-01T02:00:00.000Z']);
});
