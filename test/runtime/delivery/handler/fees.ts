// A module that charges an account for its due fees, with the handler that a test gives it.
import { aggregate, command, defineModule, event, reject, subscription } from 'eventspine';
import * as z from 'zod';
import { trace } from '../../../../lib/operator/trace.js';
import { call } from '../../../../lib/testing/calls.js';
import { startVirtual } from '../../../support/virtual.js';

export const Due = event('clock.v1.Due', z.object({}));
export const Charged = event('fees.v1.Charged', z.object({ cents: z.int() }));
export const Account = aggregate('Account', z.object({ charged: z.int() }));
export const Invoice = aggregate('Invoice', z.object({ cents: z.int() }));
export const Fee = aggregate('Fee', z.object({ cents: z.int(), due: z.boolean() }), {
  listBy: ({ state }) => (state.due ? 'due' : undefined),
});
const ofFee = {
  input: z.object({ id: z.string(), cents: z.int().default(0), at: z.any().optional() }),
  id: ({ input }) => input.id,
};
export const Levy = command('Levy', {
  ...ofFee,
  creates: Fee,
  handle: ({ input }) => ({ cents: input.cents, due: true }),
});
export const Remind = command('Remind', {
  ...ofFee,
  updates: Fee,
  handle: ({ state }) => ({ ...state, cents: state.cents + 1 }),
});
export const Settle = command('Settle', { ...ofFee, updates: Fee, handle: ({ state }) => ({ ...state, due: false }) });
export const Bill = command('Bill', { creates: Invoice, input: Invoice.schema, handle: ({ input }) => input });
export const Charge = command('Charge', {
  upserts: Account,
  input: z.object({ cents: z.int(), at: z.any().optional() }),
  id: () => 'a',
  guard: ({ input }) => input.cents !== 13 || reject('declined', 'The card was declined.'),
  emits: [Charged],
  handle: ({ input, state, emit }) => {
    emit(Charged, { cents: input.cents });
    return { charged: (state?.charged ?? 0) + input.cents };
  },
});

/** The handler also gets `run`, from 1, and `due()`, which lists the due fees as `{id, cents}`. */
export async function startFees(amounts: number[], handle, { retry = {}, requestMs = 5, ...more } = {}) {
  let runs = 0;
  const Collect = subscription('Collect', {
    on: Due,
    retry,
    handle(context) {
      const due = async () =>
        (await context.list(Fee, { by: 'due' })).items.map(({ id, state }) => ({ id, cents: state.cents }));
      return handle({ ...context, due, run: ++runs });
    },
  });
  const commands = [Levy, Remind, Settle, Bill, Charge];
  const app = startVirtual(defineModule('fees', { commands, subscriptions: [Collect], ...more }), [Due], { requestMs });
  const levy = (id: string, cents: number) => call(app.runtime, Levy, { id, cents }, { correlationId: 'test' });
  for (const [at, cents] of amounts.entries()) await app.run(levy(`fee-${at}`, cents));
  const id = await app.publish(Due, {}, { expirytime: '2030-01-02T00:00:00Z' });
  return {
    ...app,
    id,
    levy,
    runs: () => runs,
    records: () => app.store.listDispatches({ ...app.ref, eventId: id }),
    traced: async () => (await app.run(trace(app.runningApp(), id))).root.deliveries[0],
    async outcome() {
      await app.drain();
      const { status, error } = app.row(id);
      const settled = amounts.filter((_, at) => !app.state(Fee, `fee-${at}`).due);
      return { status, code: error?.split(':')[0], charged: app.state(Account, 'a')?.charged ?? 0, settled };
    },
  };
}

export const blip = () => Promise.reject(new Error('a blip'));
