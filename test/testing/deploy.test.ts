// `deploy` in the kit swaps the code and keeps the data.
import { aggregate, command, correlate, defineModule, event, expose, schedule, subscription, timer } from 'eventspine';
import { createTestApp } from 'eventspine/testing';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { declare, Log, Note, Noted, Poked, Replied, Started } from '../runtime/workflows/flows.js';

const Changed = event('lab.v1.Changed', z.object({ n: z.number() }));
const State = z.object({ n: z.number() });

function lab(more = (_: ReturnType<typeof aggregate>) => ({}), options = {}) {
  const Thing = aggregate('Thing', State, options);
  const Put = command('Put', {
    upserts: Thing,
    input: State.extend({ id: z.string() }),
    id: ({ input }) => input.id,
    emits: [Changed],
    handle({ input: { n }, emit }) {
      emit(Changed, { n });
      return { n };
    },
  });
  return { Thing, Put, module: defineModule('lab', { commands: [Put], ...more(Thing) }) };
}

function hearing(heard: unknown[], options = {}) {
  const handle = ({ event }) => void heard.push(event.n);
  return lab(() => ({ subscriptions: [subscription('Hear', { on: Changed, handle, ...options })] }));
}

test('the new code gets what was queued or delayed for the old', async () => {
  const [before, after] = [[], []];
  const [old, next] = [hearing(before, { after: '1h' }), hearing(after, { after: '1h' })];
  const app = createTestApp(old.module);
  await app.dispatch(old.Put, { id: 'a', n: 1 });
  await app.settle();
  await app.dispatch(old.Put, { id: 'b', n: 2 });
  await app.deploy(next.module);
  await app.advance('1h');
  expect([before, after.sort()]).toEqual([[], [1, 2]]);
  expect(await app.state(next.Thing, 'a')).toEqual({ n: 1 });
  app.expectHandled();
});

test.each([
  [{}, [2]],
  [{ ordered: true }, [2]],
  [{ from: 'beginning' }, [1, 2]],
  [{ from: 'beginning', ordered: true }, [1, 2]],
])('a new subscription with %j hears %j', async (options, expected) => {
  const heard = [];
  const [old, next] = [lab(), hearing(heard, options)];
  const app = createTestApp(old.module);
  await app.dispatch(old.Put, { id: 'a', n: 1 });
  await app.deploy(next.module);
  await app.dispatch(next.Put, { id: 'a', n: 2 });
  await app.settle();
  expect(heard).toEqual(expected);
  app.expectHandled();
});

test('a removed subscription does nothing, and finds its rows when it is declared again', async () => {
  const heard = [];
  const old = hearing(heard, { after: '1h' });
  const app = createTestApp(old.module);
  await app.dispatch(old.Put, { id: 'a', n: 1 });
  await app.settle();
  await app.deploy(lab().module);
  await app.advance('2h');
  expect(heard).toEqual([]);
  await app.deploy(old.module);
  await app.advance('10m');
  expect(heard).toEqual([1]);
});

test('a new list, unique value and timer cover what is stored', async () => {
  const fired = [];
  const at = () => '2030-01-01T01:00:00Z';
  const old = lab();
  const next = lab((of) => ({ timers: [timer('Ring', { of, at, handle: ({ id }) => void fired.push(id) })] }), {
    lists: { all: { by: () => 'all' } },
    unique: { n: ({ state }) => String(state.n) },
  });
  const app = createTestApp(old.module);
  await app.dispatch(old.Put, { id: 'a', n: 1 });
  await app.deploy(next.module);
  expect((await app.list(next.Thing, { list: 'all', by: 'all' })).items.map(({ id }) => id)).toEqual(['a']);
  await expect(app.dispatch(next.Put, { id: 'b', n: 1 })).rejects.toMatchObject({ code: 'not_unique' });
  await app.advance('1h');
  expect(fired).toEqual(['a']);
});

test('a timetable holds from its deploy on', async () => {
  const ticks = [];
  const handle = ({ meta }) => void ticks.push(meta.time.slice(11, 16));
  const on = (cron: string) => lab(() => ({ schedules: [schedule('Tick', { cron, handle })] })).module;
  const app = createTestApp(lab().module);
  await app.advance('90m');
  await app.deploy(on('0 * * * *'));
  await app.advance('70m');
  await app.deploy(on('15 * * * *'));
  await app.advance('1h');
  await app.deploy(lab().module);
  await app.advance('3h');
  expect(ticks).toEqual(['02:00', '03:15']);
});

test('no replay of the old code outlives the deploy', async () => {
  const code = (result: string) =>
    declare(async ({ call, waitFor }) => {
      for (let at = 0; at < 70; at++) await call(`c${at}`, () => at);
      await waitFor('reply', Replied);
      return result;
    });
  const next = code('new');
  const app = createTestApp(code('old').module);
  await app.deliver(Started, { id: 'r' });
  await app.deploy(next.module);
  await app.deliver(Replied, { id: 'r' });
  expect((await app.runOf(next.Flow, 'r')).result).toBe('new');
});

test('a run outlives its start event, also on its route, and a start that is still queued is dead', async () => {
  const Opened = event('out.v2.Opened', Started.schema);
  const run = ({ event, type, waitFor }) => waitFor('reply', Replied).then(() => `${type} ${event.text}`);
  const Begin = command('Begin', {
    upserts: Log,
    input: z.object({}),
    id: () => 'log',
    emits: [Noted],
    handle: ({ emit }) => emit(Noted, { id: 'late' }) ?? { lines: [] },
  });
  const moduleOn = (on) => {
    const { Flow } = declare(run, { on, emits: [] });
    const http = [expose(Flow, { auth: 'public', allow: ({ event }) => event.text === 'mine' })];
    return defineModule('flows', { commands: [Note, Begin], workflows: [Flow], http });
  };
  const app = createTestApp(moduleOn([Started, Noted]));
  await app.deliver(Started, { id: 'r', text: 'mine' });
  await app.dispatch(Begin, {});
  await app.deploy(moduleOn(Opened));
  await app.deliver(Replied, { id: 'r' });
  expect((await app.get('/flows/Flow/r')).body).toMatchObject({ status: 'completed', result: 'out.v1.Started mine' });
  await app.advance('1h');
  expect(app.deadLetters().map(({ error }) => error)).toEqual([
    expect.stringContaining('not declared on flows.v1.Noted'),
  ]);
});

test('a run outlives an awaited event that it has taken, or has in its mailbox', async () => {
  const run = async ({ waitFor }) => {
    const { event } = await waitFor('poke', Poked);
    await waitFor('reply', Replied);
    return event.text;
  };
  const next = declare(run, { awaits: [correlate(Replied, ({ event }) => event.id)] });
  const app = createTestApp(declare(run).module);
  await app.deliver(Started, { id: 'r' });
  for (const text of ['taken', 'left']) await app.deliver(Poked, { id: 'r', text });
  await app.deploy(next.module);
  await app.deliver(Replied, { id: 'r' });
  expect(await app.runOf(next.Flow, 'r')).toMatchObject({ status: 'completed', result: 'taken' });
  app.expectHandled();
});

test('it refuses what is neither an app nor a module', async () => {
  await expect(createTestApp(lab().module).deploy({} as never)).rejects.toThrow(/deploy.*its first argument/);
});
