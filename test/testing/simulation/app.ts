// Every effect here is a count, so one that is lost or doubled shows in the totals.
import {
  aggregate,
  command,
  defineApp,
  defineModule,
  event,
  reject,
  schedule,
  subscription,
  useCase,
  webhook,
} from 'eventspine';
import * as z from 'zod';
import { holdsOn } from './holds.js';

const Amount = z.object({ account: z.string(), by: z.int() });
export const Moved = event('bank.v1.Moved', Amount);
export const Booked = event('ledger.v1.Booked', Amount);
export const Paid = event('gateway.v1.Paid', Amount);

export const Account = aggregate('Account', z.object({ balance: z.int() }));
export const Move = command('Move', {
  upserts: Account,
  input: Amount,
  id: ({ input }) => input.account,
  guard: ({ input, state }) => (state?.balance ?? 0) + input.by >= 0 || reject('overdrawn', 'There is not enough.'),
  emits: [Moved],
  handle: ({ input, state, emit }) => {
    emit(Moved, input);
    return { balance: (state?.balance ?? 0) + input.by };
  },
});
export const Transfer = useCase('Transfer', {
  input: z.object({ from: z.string(), to: z.string(), by: z.int() }),
  run: async ({ input, step, read }) => {
    await read(Account, 'a');
    await step(Move, { account: input.to, by: input.by });
    await step(Move, { account: input.from, by: -input.by });
  },
});

const Total = z.object({ sum: z.int(), count: z.int() });
export const [Book, Tally, Notice] = ['Book', 'Tally', 'Notice'].map((name) => aggregate(name, Total));
const adding = (name: string, total: typeof Book, emits: (typeof Booked)[] = []) =>
  command(name, {
    upserts: total,
    input: Amount,
    id: ({ input }) => input.account,
    emits,
    handle: ({ input, state = { sum: 0, count: 0 }, emit }) => {
      for (const contract of emits) emit(contract, input);
      return { sum: state.sum + input.by, count: state.count + 1 };
    },
  });
const [Enter, Count, Note] = [adding('Enter', Book, [Booked]), adding('Count', Tally), adding('Note', Notice)];
const CountBoth = useCase('CountBoth', {
  input: Amount,
  run: async ({ input, step }) => {
    await step(Count, input);
    await step(Count, { ...input, account: 'all' });
  },
});
export const Flag = aggregate('Flag', Amount, { listBy: 'account' });
const flagId = ({ input }: { input: { account: string } }) => input.account;
const Raise = command('Raise', { upserts: Flag, input: Amount, id: flagId, handle: ({ input }) => input });
const Lower = command('Lower', { deletes: Flag, input: Amount, id: flagId });
export const Run = aggregate('Run', z.object({ count: z.int() }));
const Tick = command('Tick', {
  upserts: Run,
  input: z.object({ at: z.string() }),
  id: ({ input }) => input.at,
  handle: ({ state }) => ({ count: (state?.count ?? 0) + 1 }),
});
const Refuse = command('Refuse', {
  creates: Tally,
  input: Amount,
  guard: ({ input }) => input.by === 13 && reject('unlucky', 'This one stays dead.'),
  handle: () => ({ sum: 0, count: 0 }),
});

// Each payment brings three fees. A handler charges them one by one, and takes each off the list.
export const Levied = event('fees.v1.Levied', z.object({ bill: z.string() }));
export const Fee = aggregate('Fee', z.object({ bill: z.string(), cents: z.int(), settled: z.boolean() }), {
  listBy: ({ state }) => (state.settled ? undefined : state.bill),
});
export const Bill = aggregate('Bill', z.object({ charged: z.int() }));
const OpenBill = command('OpenBill', {
  creates: Bill,
  input: Levied.schema,
  id: ({ input }) => input.bill,
  emits: [Levied],
  handle: ({ input, emit }) => {
    emit(Levied, input);
    return { charged: 0 };
  },
});
const AddFee = command('AddFee', {
  creates: Fee,
  input: Fee.schema,
  id: ({ input }) => `${input.bill}/${input.cents}`,
  handle: ({ input }) => input,
});
const Levy = useCase('Levy', {
  input: Levied.schema,
  run: async ({ input, step }) => {
    await step(OpenBill, input);
    for (const cents of [1, 10, 100]) await step(AddFee, { bill: input.bill, cents, settled: false });
  },
});
const Charge = command('Charge', {
  updates: Bill,
  input: z.object({ bill: z.string(), cents: z.int() }),
  id: ({ input }) => input.bill,
  handle: ({ input, state }) => ({ charged: state.charged + input.cents }),
});
const Settle = command('Settle', {
  updates: Fee,
  input: z.object({ id: z.string() }),
  id: ({ input }) => input.id,
  handle: ({ state }) => ({ ...state, settled: true }),
});
const fees = defineModule('fees', {
  commands: [OpenBill, AddFee, Charge, Settle],
  useCases: [Levy],
  subscriptions: [
    subscription('Levy', {
      on: Paid,
      command: Levy,
      input: ({ meta }) => ({ bill: meta.id }),
    }),
    subscription('Collect', {
      on: Levied,
      handle: async ({ event, list, dispatch }) => {
        for (const { id, state } of (await list(Fee, { by: event.bill })).items) {
          await dispatch(Charge, { bill: event.bill, cents: state.cents }, { key: id });
          await dispatch(Settle, { id }, { key: id });
        }
      },
    }),
  ],
});

const retry = { maxAttempts: 2, delay: '2s' } as const;

export default defineApp('simulated', {
  modules: [
    defineModule('gateway', {
      webhooks: [
        webhook('paid', {
          verify: () => false,
          secret: 'paid',
          emits: [Paid],
          toEvents: ({ body, emit }) => emit(Paid, Amount.parse(body)),
        }),
      ],
    }),
    defineModule('bank', {
      commands: [Move],
      useCases: [Transfer],
      subscriptions: [subscription('Credit', { on: Paid, command: Move })],
    }),
    defineModule('ledger', {
      commands: [Enter, Note],
      subscriptions: [
        subscription('Enter', { on: Moved, command: Enter, retry }),
        subscription('Notify', { on: Moved, retry, handle: ({ event, dispatch }) => dispatch(Note, event) }),
      ],
    }),
    fees,
    holdsOn(Moved),
    defineModule('reports', {
      commands: [Count, Refuse, Raise, Lower, Tick],
      schedules: [
        schedule('Tick', { cron: '*/3 * * * *', command: Tick, input: ({ time }) => ({ at: time.toISOString() }) }),
      ],
      useCases: [CountBoth],
      subscriptions: [
        subscription('Count', { on: Booked, command: CountBoth, retry: { maxAttempts: 1 } }),
        subscription('Raise', { on: Paid, command: Raise }),
        subscription('Lower', { on: Paid, after: '7m', command: Lower }),
        subscription('Refuse', { on: Paid, command: Refuse }),
      ],
    }),
  ],
});
