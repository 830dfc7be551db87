import { afterAll, beforeAll, expect, it } from 'vitest';
import { inParallel } from '../../lib/runtime/waiting.js';
import { eventually, type Stack, startStack } from '../support/stack.js';

let shop: Stack;
beforeAll(async () => {
  shop = await startStack('bin/app.ts');
});
afterAll(() => shop?.stop());

async function place(order_id: string) {
  const reply = await shop.post('/ordering/PlaceOrder', { order_id, total_cents: 1200 });
  expect(reply).toMatchObject({ status: 200, body: { id: order_id, version: 1 } });
  return reply;
}

const shipment = (id: string) =>
  eventually(async () => {
    const { status, body } = await shop.get(`/fulfillment/Shipment/${encodeURIComponent(id)}`);
    expect(status).toBe(200);
    return body;
  });

const opened = (id: string) => ({ id, version: 1, state: { status: 'PENDING' } });

it('opens a shipment for an order, by way of the stream, the relay, the bus and the queue', async () => {
  const { headers } = await place('first');

  expect(await shipment('first')).toEqual(opened('first'));
  const committed = shop.logs.find((log) => log.correlationId === headers['correlation-id'] && log.eventId);
  await eventually(() => {
    const steps = shop.logs.filter(({ eventId }) => eventId === committed?.eventId);
    expect(steps.map(({ label, message }) => `${label}: ${message}`).sort()).toEqual([
      'StartFulfillmentOnOrderPlaced: done: StartFulfillment',
      'bus: routed to StartFulfillmentOnOrderPlaced',
      'ordering api: committed by PlaceOrder',
      'relay: published',
    ]);
  });
});

it.for([
  { holds: 'an emoji', id: 'parcel-📦' },
  { holds: 'U+FFFF and U+FFFE', id: 'edge-\uffff\ufffe' },
  { holds: 'quotes, a backslash and a key separator', id: 'a"b\\ud83d#c' },
])('carries an id that holds $holds unchanged to the shipment', async ({ id }) => {
  await place(id);

  expect(await shipment(id)).toEqual(opened(id));
});

it('opens 500 shipments, each at version 1, for 500 orders placed 16 at a time', async () => {
  const ids = Array.from({ length: 500 }, (_, index) => `order-${index}`);
  await inParallel(ids, 16, async (id) => void (await place(id)));

  const shipments = new Map();
  await inParallel(ids, 16, async (id) => void shipments.set(id, await shipment(id)));
  expect(ids.map((id) => shipments.get(id))).toEqual(ids.map(opened));
});
