import { aggregate, command } from 'eventspine';
import * as z from 'zod';

const ItemV1 = z.object({ name: z.string(), daily_dollars: z.number() });

export const Item = aggregate('Item', z.object({ name: z.string(), daily_cents: z.int().positive() }), {
  version: 2,
  upgrade: ({ state }) => {
    const { name, daily_dollars } = ItemV1.parse(state);
    return { name, daily_cents: Math.round(daily_dollars * 100) };
  },
});

export const StockItem = command('StockItem', {
  upserts: Item,
  input: Item.schema.extend({ sku: z.string() }),
  id: ({ input }) => input.sku,
  handle: ({ input }) => ({ name: input.name, daily_cents: input.daily_cents }),
});
