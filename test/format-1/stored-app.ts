// The app that wrote stored.json, and the means to run it on a table at a chosen time.
import { randomUUID } from 'node:crypto';
import { aggregate, command, defineApp, defineModule, event, schedule, subscription } from 'eventspine';
import * as z from 'zod';
import { systemClock } from '../../lib/aws/system-clock.js';
import { DAY } from '../../lib/model/duration.js';
import { deliverBatch } from '../../lib/runtime/delivery/deliver-batch.js';
import { readersOf } from '../../lib/runtime/readers.js';
import { execute } from '../../lib/runtime/request.js';
import { GRACE_MS, planOf } from '../../lib/runtime/sweep/plan.js';
import { sweep } from '../../lib/runtime/sweep/sweep.js';

const input = z.object({ id: z.string() });
const id = ({ input }) => input.id;
const Made = event('kept.v1.Made', input);
const upgrade = () => {
  throw new Error('The items are at version 2 already.');
};
export const Item = aggregate('Item', z.object({ owner: z.string(), note: z.string() }), {
  listBy: 'owner',
  version: 2,
  upgrade,
});
export const Seen = aggregate('Seen', z.object({ count: z.int() }));
export const Make = command('Make', {
  creates: Item,
  input,
  id,
  emits: [Made],
  handle: ({ input, emit }) => {
    emit(Made, input);
    return { owner: 'a#b', note: '📦' };
  },
});
export const Keep = command('Keep', { creates: Item, input, id, handle: () => ({ owner: '', note: '' }) });
export const Drop = command('Drop', { deletes: Item, input, id });

/** What the subscribers throw, while it is set. */
export const fault: { error?: Error } = {};
const failIfAsked = () => {
  if (fault.error) throw fault.error;
  return true;
};
const count = ({ state }) => ({ count: (state?.count ?? 0) + 1 });
const See = command('See', { upserts: Seen, input, id, guard: failIfAsked, handle: count });
const Note = command('Note', { upserts: Seen, input, id, handle: count });
const kept = defineModule('kept', {
  commands: [Make, Keep, Drop, See, Note],
  subscriptions: [
    subscription('OnMade', { on: Made, command: See }),
    subscription('Plain', { on: Made, handle: ({ dispatch }) => dispatch(Note, { id: 'plain' }).then(failIfAsked) }),
  ],
  schedules: [schedule('Hourly', { cron: '0 * * * *', command: Note, input: { id: 'tick' } })],
});
const app = defineApp('kept', { modules: [kept] });

export function drive(store, time: { now: number }) {
  const clock = { ...systemClock, now: () => time.now };
  const runtime = { app, store, clock, telemetry: { log() {}, metric() {} }, retentionMs: 30 * DAY, graceMs: GRACE_MS };
  const named = (name: string) => app.subscribers.find((subscriber) => subscriber.name === name);
  const deadline = () => time.now + 60_000;
  return {
    ...readersOf(store, kept),
    async call(operation, input, idempotencyKey?: string) {
      const caller = { kind: 'jwt', id: 'subject', issuer: 'https://issuer.example' };
      const cause = { correlationId: 'correlation', hops: 0 };
      const request = { module: kept, operation, input, caller, idempotencyKey, cause, deadline: deadline() };
      return JSON.parse((await execute(runtime, request)).answer);
    },
    receive(body: string, name = 'OnMade') {
      const message = { id: randomUUID(), receipt: '', body, receiveCount: 1, sentAt: time.now };
      const inbox = { visibilityMs: 180_000, release: async () => {} };
      return deliverBatch({ runtime, subscriber: named(name), inbox }, [message], deadline());
    },
    /** Gives what it sent. */
    async sweep(name = 'OnMade') {
      const sent: string[] = [];
      const queue = {
        describe: async () => ({ visible: 0, inFlight: 0, createdAt: time.now }),
        send: async (bodies) => bodies.map((body) => sent.push(body) > 0),
      };
      await sweep(runtime, 'kept', [{ ...planOf(named(name)), queue }], deadline());
      return sent;
    },
  };
}
