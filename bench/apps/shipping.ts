// The shop's ordering module, and a subscriber that both changes state and emits, so that it needs its outbox.
import { command, defineApp, defineModule, event, expose, subscription } from 'eventspine';
import * as z from 'zod';
import { OrderPlaced } from '../../examples/shop/contracts.js';
import { Shipment } from '../../examples/shop/fulfillment.js';
import { MarkOrderPaid, PlaceOrder } from '../../examples/shop/ordering.js';

const ShipmentOpened = event('shipping.v1.ShipmentOpened', z.object({ order_id: z.string() }));

const OpenShipment = command('OpenShipment', {
  creates: Shipment,
  input: z.object({ order_id: z.string() }),
  id: ({ input }) => input.order_id,
  emits: [ShipmentOpened],
  handle: ({ input, emit }) => {
    emit(ShipmentOpened, input);
    return { status: 'PENDING' };
  },
});

export default defineApp('bench', {
  modules: [
    defineModule('ordering', {
      commands: [PlaceOrder, MarkOrderPaid],
      http: [expose(PlaceOrder), expose(MarkOrderPaid)],
    }),
    defineModule('shipping', {
      commands: [OpenShipment],
      subscriptions: [subscription('Ship', { on: OrderPlaced, command: OpenShipment })],
    }),
  ],
});
