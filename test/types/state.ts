import { command, reject, retryLater } from 'eventspine';
import * as z from 'zod';
import { exactly } from './exactly.js';
import { Order } from './shop.js';

type State = { status: 'PENDING' | 'PAID' | 'CANCELLED'; total_cents: number };

const common = { input: z.object({ n: z.int().default(1) }), id: () => 'id' };
const create = { ...common, creates: Order };
const update = { ...common, updates: Order };
const upsert = { ...common, upserts: Order };

command('CreatesSeesNoState', {
  ...create,
  guard: ({ state }) => exactly<undefined>()(state),
  handle: ({ state }) => {
    exactly<undefined>()(state);
    return { status: 'PENDING', total_cents: 1 };
  },
});

command('UpdatesSeesState', {
  ...update,
  guard: ({ state }) => exactly<State>()(state),
  handle: ({ state }) => {
    exactly<State>()(state);
    return state;
  },
});

command('UpsertsMaySeeState', {
  ...upsert,
  guard: ({ state }) => exactly<State | undefined>()(state),
  handle: ({ state }) => {
    exactly<State | undefined>()(state);
    return state ?? { status: 'PENDING', total_cents: 0 };
  },
});

command('InputHasItsDefaults', {
  ...update,
  handle: ({ state, input }) => {
    exactly<number>()(input.n);
    return state;
  },
});

command('Async', {
  ...update,
  handle: async ({ state }) => ({ ...state, status: 'PAID' }),
});

command('AsyncCreate', {
  ...create,
  handle: async () => ({ status: 'PENDING', total_cents: 1 }),
});

command('Conditional', {
  ...update,
  handle: ({ state, input }) => {
    if (input.n > 1) return state;
    return { ...state, status: 'PAID' };
  },
});

command('MayReject', {
  ...update,
  handle: ({ state, input }) => {
    if (input.n > 1) throw reject('too_many', 'One at most.');
    return state;
  },
});

command('AlwaysRejects', {
  ...update,
  handle: () => {
    throw reject('closed', 'The shop is closed.');
  },
});

command('GuardVerdicts', {
  ...update,
  guard: async ({ input }) => (input.n > 1 ? retryLater('Early.') : input.n > 0 || reject('none', 'None.')),
  handle: ({ state }) => state,
});

command('Misspelt', {
  ...create,
  // @ts-expect-error misspelt field
  handle: () => ({ stauts: 'PENDING', total_cents: 1 }),
});

command('MisspeltAfterSpread', {
  ...update,
  // @ts-expect-error misspelt field
  handle: ({ state }) => ({ ...state, stauts: 'PAID' }),
});

command('MisspeltAsync', {
  ...update,
  // @ts-expect-error misspelt field
  handle: async ({ state }) => ({ ...state, stauts: 'PAID' }),
});

command('MisspeltInOneBranch', {
  ...update,
  // @ts-expect-error misspelt field
  handle: ({ state, input }) => (input.n > 1 ? { ...state, status: 'PAID' } : { ...state, stauts: 'PAID' }),
});

command('MisspeltAfterEarlyReturn', {
  ...update,
  // @ts-expect-error misspelt field
  handle: ({ state, input }) => {
    if (input.n > 1) return state;
    return { ...state, stauts: 'PAID' };
  },
});

command('MisspeltAfterEarlyReturnAsync', {
  ...update,
  // @ts-expect-error misspelt field
  handle: async ({ state, input }) => {
    if (input.n > 1) return state;
    return { ...state, stauts: 'PAID' };
  },
});

command('WrongValue', {
  ...update,
  // @ts-expect-error not one of the statuses
  handle: ({ state }) => ({ ...state, status: 'PAYED' }),
});

command('MissingField', {
  ...create,
  // @ts-expect-error total_cents is missing
  handle: () => ({ status: 'PENDING' }),
});

command('UpsertIgnoresAbsence', {
  ...upsert,
  // @ts-expect-error total_cents is missing when there is no state
  handle: ({ state }) => ({ ...state, status: 'PAID' }),
});

command('NoReturn', {
  ...update,
  // @ts-expect-error the next state is not returned
  handle: () => {},
});

command('ReturnsRejection', {
  ...update,
  // @ts-expect-error a handler throws its rejection
  handle: () => reject('closed', 'The shop is closed.'),
});

command('GuardWithoutVerdict', {
  ...update,
  // @ts-expect-error a status is not a verdict
  guard: ({ state }) => state.status,
  handle: ({ state }) => state,
});
