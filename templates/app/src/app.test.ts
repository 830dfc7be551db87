import { createTestApp } from 'eventspine/testing';
import { expect, test } from 'vitest';
import app from './app.js';
import { PlaceOrder } from './ordering.js';
import { Shipment } from './shipping.js';

test('placing an order starts its shipment', async () => {
  const running = createTestApp(app);
  await running.dispatch(PlaceOrder, { order_id: 'o-1', customer: 'c-1', total_cents: 500 });
  await running.settle();
  running.expectHandled();
  expect(await running.state(Shipment, 'o-1')).toEqual({ status: 'PENDING' });
});
