// An app whose tenants use the same ids, and whose work fails for the tenants that a test names.
import { aggregate, command, defineApp, defineModule, event, expose, reject, subscription, workflow } from 'eventspine';
import * as z from 'zod';
import { call } from '../../lib/testing/calls.js';
import { worldOf } from './worlds.js';

const Id = z.object({ id: z.string() });
export const Opened = event('books.v1.Opened', Id);

export function booksApp({ hasTenants = true, isShared = false, hasFlows = true } = {}) {
  /** The tenants for which each piece of outside work fails. */
  const failing = { mail: new Set<string>(), check: new Set<string>(), refund: new Set<string>() };
  const work = (kind: keyof typeof failing, tenant?: string) => {
    if (failing[kind].has(tenant)) throw new Error(`The ${kind} is down`);
  };
  const retry = { maxAttempts: 1 };
  const id = ({ input }) => input.id;
  const Open = command('Open', {
    creates: aggregate('Account', z.object({ of: z.string().optional() }), { shared: isShared }),
    input: Id,
    id,
    emits: [Opened],
    handle({ input, tenant, emit }) {
      emit(Opened, input);
      return { of: tenant };
    },
  });
  const Plan = aggregate('Plan', z.object({}), { shared: true });
  const AddPlan = command('AddPlan', { creates: Plan, input: Id, id, handle: () => ({}) });
  const Check = workflow('Check', {
    input: Id,
    id,
    retry,
    async run({ meta, call, sleep }) {
      await call('check', () => work('check', meta.tenant));
      await sleep('settle', '30d');
    },
  });
  const Onboard = workflow('Onboard', {
    on: Opened,
    id: ({ event }) => event.id,
    retry,
    async run({ event, meta, child, call, undo }) {
      undo(() => call('refund', () => work('refund', meta.tenant)));
      await child('check', Check, event);
    },
  });
  const Mail = subscription('Mail', {
    on: Opened,
    retry,
    handle: async ({ meta }) => failing.mail.has(meta.tenant) && Promise.reject(reject('no_mail', 'No mail.')),
  });
  const books = defineModule('books', {
    commands: [Open, AddPlan],
    workflows: hasFlows ? [Onboard, Check] : [],
    subscriptions: [Mail],
    http: [expose(Open, { auth: 'jwt', allow: () => true })],
  });
  const app = defineApp('books', {
    modules: [books],
    ...(hasTenants && { tenant: ({ caller }) => caller.claims?.org }),
  });
  return { app, failing, Open, AddPlan };
}

/** The tenants "a" and "b" have each opened the account "x". */
export async function twoTenants(failures: { mail?: string[]; check?: string[]; refund?: string[] } = {}) {
  const code = booksApp();
  for (const [kind, tenants] of Object.entries(failures)) code.failing[kind] = new Set(tenants);
  const world = worldOf(code.app);
  await world.dispatch(code.AddPlan, { id: 'x' });
  for (const tenant of ['a', 'b'])
    await call(world.engine.runtime, code.Open, { id: 'x' }, { tenant, correlationId: 'same' });
  await world.engine.advance(1000);
  return { ...world, ...code };
}
