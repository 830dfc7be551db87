import { createTestApp } from 'eventspine/testing';
import shop from '../../examples/shop/app.js';
import { OrderPlaced } from '../../examples/shop/contracts.js';
import { Checkout, Order, ordering, PlaceOrder } from '../../examples/shop/ordering.js';
import { exactly } from './exactly.js';

const app = createTestApp(shop);
const order = { order_id: 'o', total_cents: 5 };
createTestApp(ordering, { contracts: [OrderPlaced] });
// @ts-expect-error neither an app nor a module
createTestApp(PlaceOrder);

exactly<'PENDING' | 'PAID' | 'CANCELLED'>()((await app.state(Order, 'o')).status);
exactly<number | undefined>()((await app.read(Order, 'o'))?.state.total_cents);
exactly<number[]>()((await app.all(Order)).map(({ state }) => state.total_cents));
exactly<number[]>()(app.events(OrderPlaced).map(({ data }) => data.total_cents));
exactly<unknown[]>()(app.events().map(({ data }) => data));
exactly<number>()((await app.dispatch(PlaceOrder, order)).version);
exactly<string>()(
  (await app.dispatch(Checkout, { ...order, lines: [{ sku: 's', quantity: 1 }] })).result.reservation_id,
);

await app.seed(Order, 'o', { status: 'PAID', total_cents: 5 });
// @ts-expect-error no such status
await app.seed(Order, 'o', { status: 'LOST', total_cents: 5 });
// @ts-expect-error a field of the input is missing
await app.dispatch(PlaceOrder, { order_id: 'o' });
// @ts-expect-error a field of the event has the wrong type
await app.deliver(OrderPlaced, { ...order, total_cents: '5' });
// @ts-expect-error no such field
app.expectEmitted(OrderPlaced, { total: 5 });
// @ts-expect-error not a duration
await app.advance('soon');
