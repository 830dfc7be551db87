import { createHash } from 'node:crypto';
import { aggregate, command, defineApp, defineModule, event, subscription } from 'eventspine';
import { simulate } from 'eventspine/testing';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { simulateOn } from '../../../../lib/testing/simulation/simulate.js';

const Text = z.object({ id: z.string(), text: z.string() });
const Saved = event('notes.v1.Saved', Text);
const TENANTS = ['acme', 'globex'];

/** @param stored gives the text that `Save` stores */
function declare({ stored = ({ input }): string => input.text, shared = false, subscribe = (_) => [] } = {}) {
  const Note = aggregate('Note', z.object({ text: z.string() }), { shared });
  const Save = command('Save', {
    upserts: Note,
    input: Text,
    id: ({ input }) => input.id,
    emits: [Saved],
    handle(context) {
      context.emit(Saved, context.input);
      return { text: stored(context) };
    },
  });
  const Copy = aggregate('Copy', z.record(z.string(), z.string()));
  const Keep = command('Keep', { creates: Copy, input: Copy.schema, handle: ({ input }) => input });
  const modules = [defineModule('notes', { commands: [Save, Keep], subscriptions: subscribe(Keep) })];
  const app = defineApp('notes', { modules, tenant: ({ caller }) => caller.claims?.org });
  const workload = async ({ dispatch, tenant }) => {
    for (const turn of [1, 2]) await dispatch(Save, { id: 'n', text: `note ${turn} of ${tenant}` });
  };
  const run = (options = {}) => simulateOn({ faults: [] }, app, { seed: 1, tenants: TENANTS, workload, ...options });
  return { app, Note, Save, run };
}

describe('a simulation with tenants', () => {
  it('runs the workload with the same chance for each, and gives each invariant a view of one', async () => {
    const { Note, Save, run } = declare();
    const seen = [];
    await run({
      async workload({ dispatch, random, tenant }) {
        const id = String(random());
        await dispatch(Save, { id, text: tenant });
        return id;
      },
      invariants: {
        look: async ({ tenant, result, all, events }) =>
          void seen.push({ tenant, result, all: await all(Note), emitted: events().map(({ data }) => data.text) }),
      },
    });
    const id = seen[0].result;
    expect(seen).toEqual(
      TENANTS.map((tenant) => ({
        tenant,
        result: id,
        all: [{ id, version: 1, state: { text: tenant } }],
        emitted: [tenant],
      })),
    );
  });

  it('names the tenant for which an invariant is false', async () => {
    const invariants = { 'is acme': ({ tenant }) => tenant === 'acme' };
    await expect(declare().run({ invariants })).rejects.toThrow('"is acme" is false for "globex".');
  });

  it("gives a call with a caller the tenant of the app's own function", async () => {
    const { Note, Save, run } = declare();
    const caller = { kind: 'jwt', id: 'ann', claims: { org: 'acme' } };
    const workload = ({ dispatch, tenant }) => dispatch(Save, { id: tenant, text: '' }, { caller });
    const count = async ({ all, tenant }) => (await all(Note)).length === (tenant === 'acme' ? 2 : 0);
    await expect(run({ workload, invariants: { count } })).rejects.toMatchObject({ rule: 'interference' });
  });

  it.each([[[]], [['a', 'a']], [[' a']], ['a']])('refuses %j as "tenants"', async (tenants) => {
    await expect(declare().run({ tenants })).rejects.toThrow('"tenants"');
  });

  it('refuses an app without "tenant"', async () => {
    const app = defineApp('notes', { modules: declare().app.modules });
    await expect(simulate(app, { seed: 1, tenants: TENANTS, workload() {} })).rejects.toThrow('"notes" has none');
  });
});

describe('comparing a tenant with how it fares alone', () => {
  it('finds a leak through a shared aggregate, and names the first difference and the likely causes', async () => {
    const { run } = declare({ shared: true, stored: ({ state, input }) => state?.text ?? input.text });
    const { rule, message } = await run().catch((error) => error);
    expect(rule).toBe('interference');
    expect(message).toContain('The tenant "acme" does not get what it gets alone.');
    expect(message).toMatch(
      /first difference is in answer 2 of Save, at outcome.answer.version.\n +Alone: +2\n.*: 3\n/,
    );
    expect(message).toMatch(/A shared aggregate.*\n.*A variable of a module/);
    await run({ compareAlone: false });
  });

  it('finds a leak through a variable that holds the latest value', async () => {
    let latest = '';
    const stored = ({ input }) => {
      const before = input.text.includes('2') ? latest : '';
      latest = input.text.toUpperCase();
      return before;
    };
    await expect(declare({ stored }).run()).rejects.toThrow(/Alone: +"NOTE 1 OF ACME"\n.*"NOTE 1 OF GLOBEX"/);
  });

  it('finds a leak through a cache that outlives each run', async () => {
    const cache = {};
    const stored = ({ input }) => (cache[input.id] ??= input.text);
    await expect(declare({ stored }).run()).rejects.toThrow(
      /has "note 1 of (\w+)" in aggregate 1 of Note.* only "\1" sent that/,
    );
  });

  it("sees none in generated ids, their hashes, a fake's counter, or the times that a shared limit gives", async () => {
    let charges = 0;
    const subscribe = (Keep) => [
      subscription('Charge', {
        on: Saved,
        rateLimit: { count: 1, per: '1m' },
        handle: ({ meta, dispatch, idempotencyKey }) =>
          dispatch(Keep, {
            [meta.id]: createHash('sha256').update(meta.id).digest('hex'),
            charge: `ch_${++charges}`,
            [idempotencyKey]: meta.time,
          }),
      }),
      subscription('Stamp', { on: Saved, command: Keep, input: ({ meta }) => ({ of: meta.id, at: meta.time }) }),
    ];
    const { run } = declare({ subscribe, stored: ({ now }) => now.toISOString() });
    expect((await run()).events).toBe(4);
  });
});
