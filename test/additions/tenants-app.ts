// The app that wrote tenants.json.
import { aggregate, command, defineApp, defineModule, event, subscription, timer, workflow } from 'eventspine';
import * as z from 'zod';
import { systemClock } from '../../lib/aws/system-clock.js';
import { DAY } from '../../lib/model/duration.js';
import { deliverBatch } from '../../lib/runtime/delivery/deliver-batch.js';
import { outsideReads } from '../../lib/runtime/outside/reads.js';
import { forTenant } from '../../lib/runtime/tenants/for-tenant.js';
import { call, callStart } from '../../lib/testing/calls.js';

export const TENANTS = ['acme', 'a#b é'];

const Line = z.object({ line: z.string() });
const Noted = event('kept.v1.Noted', Line);
const Joined = event('kept.v1.Joined', z.object({}));

/** The app at one moment. @param lists those that a deploy has added */
export function tenantsAt(store, now: number, { lists = {}, afterDispatch = () => {} } = {}) {
  const Account = aggregate('Account', z.object({ group: z.string(), lines: z.array(z.string()) }), {
    listBy: 'group',
    lists: { all: { by: () => 'all' }, ...lists },
    unique: { name: () => 'name' },
  });
  const add = ({ input, state }) => ({ group: 'g', lines: [...(state?.lines ?? []), input.line] });
  const Add = command('Add', { upserts: Account, input: Line, id: () => 'x', handle: add });
  const Note = command('Note', {
    upserts: Account,
    input: Line,
    id: () => 'x',
    emits: [Noted],
    handle(context) {
      context.emit(Noted, context.input);
      return add(context);
    },
  });
  const Club = aggregate('Club', z.object({}), { shared: true });
  const Join = command('Join', {
    upserts: Club,
    input: z.object({}),
    id: () => 'club',
    emits: [Joined],
    handle({ emit }) {
      emit(Joined, {});
      return {};
    },
  });
  const Flow = workflow('Flow', { input: Line, id: () => 'x', run: ({ input, meta }) => [input.line, meta.tenant] });
  const kept = defineModule('kept', {
    commands: [Add, Note, Join],
    workflows: [Flow],
    timers: [timer('Due', { of: Account, at: () => new Date(0), command: Add, input: () => ({ line: 'due' }) })],
    subscriptions: [
      subscription('Copy', {
        on: Noted,
        ordered: true,
        command: Add,
        input: ({ event }) => ({ line: `copy ${event.line}` }),
      }),
      subscription('Greet', {
        on: Joined,
        async handle({ meta, dispatch }) {
          for (const tenant of meta.tenant ? [] : TENANTS) await dispatch(Add, { line: 'hello' }, { tenant, key: 'k' });
          afterDispatch();
        },
      }),
    ],
  });
  const app = defineApp('kept', { modules: [kept], tenant: () => undefined });
  const clock = { ...systemClock, now: () => now };
  const runtime = { app, store, clock, telemetry: { log() {}, metric() {} }, retentionMs: 30 * DAY };
  const woken = [];
  const inbox = {
    visibilityMs: 180_000,
    async release() {},
    requeue: async (body, _, requeued) => void woken.push([body, requeued]),
  };
  const caller = { kind: 'system', id: 'client' };
  return {
    ...outsideReads(({ tenant }) => forTenant(runtime, tenant)),
    Account,
    Club,
    Flow,
    runtime,
    woken,
    note: (tenant: string, line: string) =>
      call(runtime, Note, { line }, { tenant, idempotencyKey: line.at(-1), correlationId: 'c' }),
    join: (tenant?: string) => call(runtime, Join, {}, { tenant, caller, correlationId: 'c' }),
    start: (tenant: string) => callStart(runtime, Flow, { line: 'go' }, { tenant, correlationId: 'c' }),
    async deliver(name: string, body: string, requeued?) {
      const subscriber = app.subscribers.find((one) => one.name === name);
      const message = { id: 'm', receipt: '-', body, receiveCount: 1, sentAt: now, requeued };
      await deliverBatch({ runtime, subscriber, inbox }, [message], now + 30_000);
    },
  };
}
