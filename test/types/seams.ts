import { aggregate, command, event, listener, subscription, useCase, webhook } from 'eventspine';
import * as z from 'zod';
import { exactly } from './exactly.js';

const Old = event('a.v1.Old', z.object({ id: z.string(), cents: z.int() }));
const New = event('a.v2.New', z.object({ id: z.string(), money: z.object({ cents: z.int() }) }));
const Sum = aggregate('Sum', z.object({ cents: z.int() }));
const Add = command('Add', {
  creates: Sum,
  input: z.object({ id: z.string(), cents: z.int() }),
  handle: ({ input }) => ({ cents: input.cents }),
});

const Twice = useCase('Twice', {
  input: z.object({ id: z.string() }),
  run: async ({ input, step, read }) => {
    const { state } = await step(Add, { id: input.id, cents: 1 });
    // @ts-expect-error the input lacks cents
    await step(Add, { id: input.id });
    exactly<number | undefined>()((await read(Sum, input.id))?.state.cents);
    return { total: state.cents };
  },
});

subscription('Both', {
  on: [Old, New],
  command: Add,
  input: ({ type, event }) => ({ id: event.id, cents: type === Old.name ? event.cents : event.money.cents }),
});
subscription('Shared', { on: [Old, New], command: Twice, input: { id: 'event.id' } });
// @ts-expect-error only one of the two has cents
subscription('Half', { on: [Old, New], command: Add, input: { id: 'event.id', cents: 'event.cents' } });
// @ts-expect-error nothing is known of the events under a prefix
subscription('Blind', { on: 'a.*', command: Twice, input: { id: 'event.id' } });
subscription('ByMeta', { on: 'a.*', command: Twice, input: { id: 'meta.id' } });
// @ts-expect-error a name is not a contract
subscription('ByName', { on: 'a.v1.Old', handle: () => {} });
// @ts-expect-error there is neither a command nor a handle
subscription('Idle', { on: Old });

subscription('Plain', {
  on: Old,
  handle: async ({ event, dispatch }) => {
    exactly<number>()((await dispatch(Add, event)).version);
    exactly<number>()((await dispatch(Twice, event)).result.total);
    // @ts-expect-error cents is a number
    await dispatch(Add, { id: event.id, cents: '1' });
  },
});

listener('Hear', { on: [Old, New], handle: ({ event }) => exactly<string>()(event.id) });

webhook('in', {
  verify: () => true,
  secret: 'in',
  emits: [Old],
  // @ts-expect-error New is not declared
  toEvents: ({ emit }) => emit(New, { id: '', money: { cents: 1 } }),
});
