// The part of the simulated app that waits: timers, a handler that is put off and rate-limited, and fallbacks.
import { aggregate, command, defineModule, event, reject, retryLater, subscription, timer } from 'eventspine';
import * as z from 'zod';

const ById = z.object({ id: z.string() });
const id = ({ input }: { input: { id: string } }) => input.id;
export const Expired = event('holds.v1.Expired', ById);

export const Hold = aggregate('Hold', z.object({ until: z.string().optional(), remind: z.string().optional() }));
export const SetHold = command('SetHold', {
  upserts: Hold,
  input: ById.extend({ seconds: z.int().optional() }),
  id,
  handle: ({ input: { seconds }, now }) => {
    const inSeconds = (wait: number) => new Date(now.getTime() + wait * 1000).toISOString();
    return seconds === undefined ? {} : { until: inSeconds(seconds), remind: inSeconds(seconds / 2) };
  },
});
export const DropHold = command('DropHold', { deletes: Hold, input: ById, id });
const Expire = command('Expire', {
  updates: Hold,
  input: ById,
  id,
  guard: ({ id }) => id !== 'stuck' || reject('stuck', 'This one never expires.'),
  emits: [Expired],
  handle: ({ id, state, emit }) => {
    emit(Expired, { id });
    return { remind: state.remind };
  },
});
const ForgetReminder = command('ForgetReminder', {
  upserts: Hold,
  input: ById,
  id,
  handle: ({ state }) => ({ until: state?.until }),
});

/** Counts what happened, by an id that says what it was. */
export const Mark = aggregate('Mark', z.object({ count: z.int() }));
const AddMark = command('AddMark', {
  upserts: Mark,
  input: ById,
  id,
  handle: ({ state }) => ({ count: (state?.count ?? 0) + 1 }),
});

const Poll = command('Poll', {
  upserts: Mark,
  input: ById.extend({ since: z.string() }),
  id,
  guard: ({ input, now }) => {
    const waited = now.getTime() - Date.parse(input.since);
    return waited > 200_000 || retryLater('It is not ready.', { after: waited < 20_000 ? '30s' : '3m' });
  },
  handle: ({ state }) => ({ count: (state?.count ?? 0) + 1 }),
});

/** `Trigger` is any event with an `account` and an amount `by`. */
export const holdsOn = (Trigger) =>
  defineModule('holds', {
    commands: [SetHold, DropHold, Expire, ForgetReminder, AddMark, Poll],
    timers: [
      timer('ExpireHold', {
        of: Hold,
        at: ({ state }) => state.until,
        command: Expire,
        input: ({ id }) => ({ id }),
        retry: { onFailure: { command: AddMark, input: ({ id, state }) => ({ id: `failed ${id} ${state.until}` }) } },
      }),
      timer('Remind', {
        of: Hold,
        at: ({ state }) => state.remind,
        // Its first dispatch cancels its own timer, and the second must still happen.
        handle: async ({ id, idempotencyKey, dispatch }) => {
          await dispatch(AddMark, { id: `began ${idempotencyKey}` }, { key: 'began' });
          await dispatch(ForgetReminder, { id }, { key: id });
          await dispatch(AddMark, { id: `ended ${idempotencyKey}` }, { key: 'ended' });
        },
      }),
    ],
    subscriptions: [
      subscription('Ask', {
        on: Trigger,
        rateLimit: { count: 2, per: '20s', key: ({ event }) => event.account },
        concurrency: { limit: 1 },
        retry: {
          maxAttempts: 2,
          giveUpAfter: '10m',
          onFailure: { command: AddMark, input: ({ meta }) => ({ id: `gave up ${meta.id}` }) },
        },
        handle: async ({ event, meta, dispatch }) => {
          if (event.by === 13) throw retryLater('The other side is busy.', { after: '4m' });
          await dispatch(AddMark, { id: `asked ${meta.id}` });
        },
      }),
      subscription('Poll', {
        on: Expired,
        command: Poll,
        input: ({ meta }) => ({ id: `polled ${meta.id}`, since: meta.time }),
      }),
    ],
  });
