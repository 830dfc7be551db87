import { aggregate, command, defineModule, event, retryLater, schedule, subscription, timer } from 'eventspine';
import * as z from 'zod';
import { exactly } from './exactly.js';

const Hold = aggregate('Hold', z.object({ status: z.enum(['HELD', 'SOLD']), until: z.string(), seats: z.int() }));
const Held = event('box.v1.Held', z.object({ hold_id: z.string(), seats: z.int() }));
const Sold = event('box.v1.Sold', z.object({ hold_id: z.string(), cents: z.int() }));

const Release = command('Release', {
  deletes: Hold,
  input: z.object({ hold_id: z.string() }),
  id: ({ input }) => input.hold_id,
});
const Flag = command('Flag', {
  creates: aggregate('Flag', z.object({})),
  input: z.object({ why: z.string(), level: z.enum(['LOW', 'HIGH']) }),
  handle: () => ({}),
});

// Timers

const Expire = timer('Expire', {
  of: Hold,
  at: ({ id, version, state }) => {
    exactly<string>()(id);
    exactly<number>()(version);
    exactly<'HELD' | 'SOLD'>()(state.status);
    return state.status === 'HELD' ? state.until : undefined;
  },
  command: Release,
  input: ({ id, state }) => {
    exactly<number>()(state.seats);
    return { hold_id: id };
  },
});
defineModule('box', { commands: [Release], timers: [Expire] });
// @ts-expect-error a timer is listed under "timers"
defineModule('box', { commands: [Release], subscriptions: [Expire] });

const of = { of: Hold, at: () => null };

timer('DateAndValue', {
  of: Hold,
  at: ({ state }) => new Date(state.until),
  command: Flag,
  input: { why: '', level: 'LOW' },
});
timer('LiteralInInput', { ...of, command: Flag, input: ({ id }) => ({ why: id, level: 'LOW' }) });

timer('Handler', {
  ...of,
  dispatches: [Release],
  handle: async ({ id, state, dispatch }) => {
    exactly<string>()(state.until);
    await dispatch(Release, { hold_id: id });
    // @ts-expect-error it is not in "dispatches"
    await dispatch(Flag, { why: id, level: 'LOW' });
  },
});

timer('NumberForTime', {
  of: Hold,
  // @ts-expect-error a number is no time
  at: ({ state }) => state.seats,
  handle: () => {},
});

timer('AsyncTime', {
  of: Hold,
  // @ts-expect-error the time must follow from the state at once
  at: async ({ state }) => state.until,
  handle: () => {},
});

timer('NoSuchField', {
  of: Hold,
  // @ts-expect-error no such field
  at: ({ state }) => state.expires_at,
  handle: () => {},
});

timer('WrongInput', {
  ...of,
  command: Release,
  // @ts-expect-error a number for text
  input: ({ state }) => ({ hold_id: state.seats }),
});

timer('OfAnEvent', {
  // @ts-expect-error not an aggregate
  of: Held,
  at: () => null,
  handle: () => {},
});

// @ts-expect-error a command needs "input"
timer('NoInput', { ...of, command: Release });
// @ts-expect-error it needs "command" or "handle"
timer('NoAction', of);

// Rate limits

const held = { on: Held, command: Release };
const nightly = { cron: '0 3 * * *', handle: () => {} };
const limit = { count: 1, per: '1s' } as const;

subscription('Keyed', {
  on: [Held, Sold],
  command: Release,
  rateLimit: {
    count: 20,
    per: '1s',
    key: ({ type, event, meta }) => {
      if (type === Sold.name) exactly<number>()(event.cents);
      exactly<string>()(meta.id);
      return event.hold_id;
    },
  },
});
timer('Keyed', { ...of, handle: () => {}, rateLimit: { ...limit, key: ({ state }) => state.status } });
schedule('Keyed', { ...nightly, rateLimit: { ...limit, key: ({ time }) => time.toISOString() } });

subscription('NumberForKey', {
  ...held,
  rateLimit: {
    ...limit,
    // @ts-expect-error a key is text
    key: ({ event }) => event.seats,
  },
});

subscription('WrongSpan', {
  ...held,
  // @ts-expect-error not a duration
  rateLimit: { count: 1, per: 'second' },
});

timer('EventInKey', {
  ...of,
  handle: () => {},
  // @ts-expect-error a timer has no event
  rateLimit: { ...limit, key: ({ event }) => String(event) },
});

// Fallbacks

subscription('Fallback', {
  on: Held,
  command: Release,
  retry: {
    giveUpAfter: '2h',
    onFailure: {
      command: Flag,
      input: ({ event, meta, error }) => {
        exactly<number>()(event.seats);
        exactly<string>()(error.code);
        return { why: `${meta.id}: ${error.message}`, level: 'HIGH' };
      },
    },
  },
});

subscription('FallbackOfHandler', {
  on: Held,
  handle: ({ event }) => exactly<number>()(event.seats),
  retry: { onFailure: { command: Flag, input: ({ error }) => ({ why: error.code, level: 'LOW' }) } },
});

timer('Fallback', {
  ...of,
  command: Release,
  input: ({ id }) => ({ hold_id: id }),
  retry: {
    onFailure: { command: Flag, input: ({ state, error }) => ({ why: state.until + error.code, level: 'LOW' }) },
  },
});

schedule('Fallback', {
  ...nightly,
  retry: {
    onFailure: { command: Flag, input: ({ time, error }) => ({ why: time.toJSON() + error.code, level: 'LOW' }) },
  },
});

subscription('Discard', { ...held, retry: { onFailure: 'discard' } });

subscription('InputOfTheMainCommand', {
  ...held,
  retry: {
    onFailure: {
      command: Flag,
      // @ts-expect-error this fits Release, and not Flag
      input: ({ event }) => ({ hold_id: event.hold_id }),
    },
  },
});

subscription('WrongLiteral', {
  ...held,
  retry: {
    onFailure: {
      command: Flag,
      // @ts-expect-error not a level
      input: ({ error }) => ({ why: error.code, level: 'URGENT' }),
    },
  },
});

subscription('BareCommand', {
  ...held,
  // @ts-expect-error a fallback is { command, input }
  retry: { onFailure: Flag },
});

subscription('ErrorInMainInput', {
  ...held,
  // @ts-expect-error only a fallback gets "error"
  input: ({ error }) => ({ hold_id: String(error) }),
});

subscription('WrongGiveUp', {
  ...held,
  // @ts-expect-error not a duration
  retry: { giveUpAfter: 3600 },
});

// What `eventspine generate` writes for a file with a rate limit and a fallback.
const fromFile = [
  {
    kind: 'subscription_text',
    name: 'FromFile',
    on: ['box.v1.Held'],
    command: 'Release',
    retry: { giveUpAfter: '2h', onFailure: { command: 'Flag', input: { why: 'error.message' } } },
    rateLimit: { count: 20, per: '1s' },
  },
] as const;
defineModule('box', { commands: [Release, Flag], subscriptions: [fromFile] });

// Waits

command('Sell', {
  updates: Hold,
  input: Release.input,
  id: ({ input }) => input.hold_id,
  guard: ({ state }) => state.status === 'HELD' || retryLater('Not yet.', { after: new Date(state.until) }),
  handle: ({ state }) => state,
});
retryLater('Busy.');
retryLater('Busy.', { after: '2m' });
declare const seconds: number;
retryLater('Busy.', { after: `${seconds}s` });
// @ts-expect-error a number has no unit
retryLater('Busy.', { after: 120 });
// @ts-expect-error text is a duration, so a time must be a Date
retryLater('Busy.', { after: '2030-01-01T00:00:00Z' });
// @ts-expect-error the duration goes under "after"
retryLater('Busy.', '2m');

// Timeouts

timer('Slow', { ...of, timeout: '10m', handle: () => {} });
schedule('Slow', { cron: '0 3 * * *', timeout: '10m', handle: () => {} });
subscription('Slow', { on: Held, timeout: '10m', handle: ({ event }) => exactly<number>()(event.seats) });
// @ts-expect-error a number has no unit
subscription('NoUnit', { on: Held, timeout: 600, handle: () => {} });
// @ts-expect-error a command runs no outside code
subscription('Command', { on: Held, timeout: '10m', command: Release, input: ({ event }) => event });
