import { command, event } from 'eventspine';
import * as z from 'zod';
import { Order, OrderPlaced } from './shop.js';

const Tagged = event('ordering.v1.Tagged', z.object({ tags: z.array(z.string()) }));
const Lookalike = event('ordering.v1.Lookalike', Tagged.schema);
const update = { updates: Order, input: z.object({}), id: () => 'id' };

command('Declares', {
  ...update,
  emits: [OrderPlaced, Tagged],
  handle: ({ state, emit }) => {
    emit(OrderPlaced, { order_id: 'a', total_cents: 1 });
    emit(Tagged, { tags: [] });
    // @ts-expect-error not declared, though its data is that of one which is
    emit(Lookalike, { tags: [] });
    // @ts-expect-error text for a number
    emit(OrderPlaced, { order_id: 'a', total_cents: '1' });
    // @ts-expect-error total_cents is missing
    emit(OrderPlaced, { order_id: 'a' });
    // @ts-expect-error misspelt field
    emit(Tagged, { tags: [], tgas: [] });
    // @ts-expect-error the data of the other event
    emit(OrderPlaced, { tags: [] });
    return state;
  },
});

command('DeclaresNothing', {
  ...update,
  handle: ({ state, emit }) => {
    // @ts-expect-error not declared
    emit(Tagged, { tags: [] });
    return state;
  },
});
