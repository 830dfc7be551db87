// The routes that start, watch and cancel a run.
import { defineModule, expose, workflow } from 'eventspine';
import { createTestApp } from 'eventspine/testing';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { router } from '../../lib/http/router.js';
import { TEST_CALLER, toHttpRequest } from '../../lib/testing/calls.js';
import { family, waiting } from '../runtime/workflows/family.js';
import { Add, Item, Note, Replied, Started, slow } from '../runtime/workflows/flows.js';
import { startVirtual } from '../support/virtual.js';

const [RUNS, RUN] = ['/flows/Parent', '/flows/Parent/p'];
const as = (id, claims = {}, headers = {}) => ({ caller: { kind: 'jwt', id, issuer: 'i', claims }, headers });
const sleeper =
  (time) =>
  async ({ sleep }) =>
    sleep('s', time).then(() => 'woke');
const secondsOf = (app) => (app.now().getTime() - Date.parse('2030-01-01T00:00:00Z')) / 1000;

describe('a start', () => {
  it('answers 202, and the run can be read before anything is delivered', async () => {
    const { app } = family(async () => 1);
    const run = { id: 'p', status: 'running', revision: 1, stuck: false };
    expect(await app.post(RUNS, { id: 'p' })).toMatchObject({ status: 202, body: run });
    expect((await app.get(RUN)).body).toEqual(run);
    expect(await app.post(RUNS, { id: 'p' })).toMatchObject({ status: 409, body: { code: 'already_exists' } });
  });

  it.for([
    ['3s', 200, 'completed', 3.4],
    ['1m', 202, 'waiting', 5],
  ])('with wait=5 and a run of %s answers %i', async ([time, status, runStatus, latest]) => {
    const { app } = family(sleeper(time));
    expect(await app.post(`${RUNS}?wait=5`, { id: 'p' })).toMatchObject({ status, body: { status: runStatus } });
    expect(secondsOf(app)).toBeLessThanOrEqual(latest);
  });

  it.for(['wait=soon', 'wait=-1', 'wait=1&wait=2'])('with %s starts nothing', async (query) => {
    const { app } = family(async () => 1);
    expect((await app.post(`${RUNS}?${query}`, { id: 'p' })).body.code).toBe('invalid_query');
    expect((await app.get(RUN)).status).toBe(404);
  });

  it('is repeated by its key, but only for a caller with the same claims', async () => {
    const route = { auth: 'jwt', allow: () => true, allowStart: ({ caller }) => caller.claims.role !== 'guest' };
    const { app } = family(async () => 1, undefined, { route });
    const post = (role) => app.post(`${RUNS}?wait=1`, { id: 'p' }, as('ann', { role }, { 'Idempotency-Key': 'k' }));
    expect([(await post('guest')).status, (await app.get(RUN, as('ann'))).status]).toEqual([403, 404]);
    expect([(await post('clerk')).body.result, (await post('clerk')).body.result]).toEqual([1, 1]);
    expect((await post('boss')).status).toBe(403);
  });

  it('shows nothing of the run to a starter whom "allow" refuses', async () => {
    const { app } = family(async () => 'secret', undefined, { route: { allow: () => false } });
    const post = () => app.post(`${RUNS}?wait=1`, { id: 'p' }, { headers: { 'idempotency-key': 'k' } });
    await post();
    await app.settle();
    expect(await post()).toMatchObject({ status: 202, body: { id: 'p', status: 'running', revision: 1 } });
  });

  it('is no error if only showing the run fails', async () => {
    const { app } = family(async () => 1, undefined, { route: { view: () => Promise.reject(new Error('a bug')) } });
    expect((await app.post(`${RUNS}?wait=1`, { id: 'p' })).status).toBe(202);
  });

  it('has no route without "allowStart", or for a workflow that an event starts', async () => {
    const { app } = family(async () => 1, undefined, { route: { allowStart: undefined } });
    await expect(app.post(RUNS, { id: 'p' })).rejects.toThrow('There is no route POST /flows/Parent');
    const OnEvent = workflow('OnEvent', { on: Started, id: () => 'a', run: async () => 1 });
    expect(() => expose(OnEvent, { allowStart: () => true })).toThrow('an event starts its runs');
  });

  it("may not share a command's route", () => {
    const Twin = workflow('Note', { input: z.object({}), run: async () => 1 });
    const http = [expose(Twin, { allowStart: () => true })];
    expect(() => defineModule('flows', { commands: [Note], workflows: [Twin], http })).toThrow(
      /start route named "Note"/,
    );
  });
});

describe('a read', () => {
  const counting = async ({ progress, sleep }) => {
    for (const done of [1, 2]) await sleep(`s${done}`, '2s').then(() => progress({ done, secret: 's' }));
    await sleep('long', '1h');
  };

  it('with "after" answers at the next change, with the progress that "viewProgress" gives', async () => {
    const route = { viewProgress: ({ progress }) => progress.done };
    const flow = family(counting, undefined, { route });
    await flow.start();
    const next = async ({ revision }) => (await flow.app.get(`${RUN}?wait=10&after=${revision}`)).body;
    const first = await next((await flow.app.get(RUN)).body);
    expect([first.progress, Math.floor(secondsOf(flow.app))]).toEqual([1, 2]);
    expect([(await next(first)).progress, Math.floor(secondsOf(flow.app))]).toEqual([2, 4]);
  });

  it('cuts a wait to fit its function, and reads at most four times a second', async () => {
    const { module } = family(sleeper('1h'));
    const flow = startVirtual(module, [Replied]);
    const send = (key, more) =>
      flow.run(
        router(
          flow.runtime,
          module,
        )({ ...toHttpRequest(flow.runtime, key, {}, { id: 'p' }), caller: TEST_CALLER, ...more }),
      );
    await send(`POST ${RUNS}`);
    flow.requests.length = 0;
    await send(`GET ${RUNS}/{id+}`, { id: 'p', query: { wait: '600' }, answerBy: flow.runtime.clock.now() + 10_000 });
    expect([Math.round(flow.elapsed() / 1000), flow.requests.length <= 40]).toEqual([10, true]);
  });

  it('waits for a run that an event has yet to start, and as long for one that it may not see', async () => {
    const Flow = workflow('Flow', { on: Started, id: ({ event }) => event.id, run: async () => 1 });
    const http = [expose(Flow, { allow: ({ id }) => id !== 'hidden' })];
    const app = createTestApp(defineModule('flows', { workflows: [Flow], http }));
    await app.deliver(Started, { id: 'hidden' });
    for (const id of ['hidden', 'none']) expect((await app.get(`/flows/Flow/${id}?wait=2`)).status).toBe(404);
    expect(secondsOf(app)).toBe(4);
    const [read] = await Promise.all([app.get('/flows/Flow/late?wait=2'), app.deliver(Started, { id: 'late' })]);
    expect(read.body.result).toBe(1);
  });

  it('gives "allow" an input that takes several pages, and the result as "output" reads it', async () => {
    const route = { allow: ({ input }) => input.value.length === 300_000, output: z.object({ shown: z.int() }) };
    const flow = family(({ sleep }) => sleep('s', '1s').then(() => ({ shown: 1, hidden: 2 })), undefined, { route });
    await flow.start('x'.repeat(300_000));
    expect((await flow.app.get(`${RUN}?wait=2`)).body.result).toEqual({ shown: 1 });
  });

  it('shows how far the items of an each have got', async () => {
    const late = slow();
    const flow = family(({ each }) =>
      each('all', Item, { list: 'byGroup', by: 'g' }, ({ item }) => item.id === 'b' && late()),
    );
    for (const id of 'abc') await flow.app.dispatch(Add, { id, group: 'g' });
    await flow.start();
    await flow.app.advance('30s');
    expect((await flow.app.get(RUN)).body.progress).toEqual({ done: 2, discarded: 0, of: 3 });
    await flow.app.advance('5m');
    expect((await flow.app.get(RUN)).body).toMatchObject({ status: 'completed', progress: { done: 3, of: 3 } });
  });
});

describe('stuck', () => {
  const broken = ({ call }) => call('c', () => Promise.reject(new Error('down')));
  const mended = ({ call, sleep }) => call('c', () => 1).then(() => sleep('s', '1d'));
  const isStuck = async ({ app }) => (await app.get(RUN)).body.stuck;

  it('is true from the death of a delivery until its redrive, and ends a wait with "after"', async () => {
    const flow = family((tools) => tools.sleep('first', '3s').then(() => broken(tools)));
    await flow.start();
    let { body } = await flow.app.get(RUN);
    while (!body.stuck) ({ body } = await flow.app.get(`${RUN}?wait=10&after=${body.revision}`));
    expect(secondsOf(flow.app)).toBeLessThan(5);
    flow.code.parent = (tools) => tools.sleep('first', '3s').then(() => mended(tools));
    await flow.app.redrive('Parent');
    expect(await isStuck(flow)).toBe(false);
  });

  it('is true while any run below it is stuck, however many were', async () => {
    const ids = Array.from({ length: 60 }, (_, at) => `c${at}`);
    const below = (run) => (tools) =>
      tools.id === 'middle' ? Promise.all(ids.map((id) => tools.kid(id))) : run(tools);
    const flow = family(({ kid }) => kid('middle'), below(broken));
    await flow.start();
    flow.code.child = below(mended);
    const [last, ...others] = flow.app
      .deadLetters()
      .map(({ eventId }) => eventId)
      .sort()
      .reverse();
    await flow.app.redrive('Child', ...others);
    expect([others.length, await isStuck(flow)]).toEqual([59, true]);
    await flow.app.redrive('Child', last);
    expect(await isStuck(flow)).toBe(false);
  });

  it('is false once the stuck child has been terminated', async () => {
    const flow = family(({ kid, sleep }) => kid('a').catch(() => sleep('s', '1d')), broken);
    await flow.start();
    expect(await isStuck(flow)).toBe(true);
    await flow.app.terminate(flow.Child, 'a');
    expect(await isStuck(flow)).toBe(false);
  });
});

it('a cancel needs both "allow" and "allowCancel", and gives the run', async () => {
  const route = {
    auth: 'jwt',
    allow: ({ caller }) => caller.id !== 'stranger',
    allowCancel: ({ caller, input }) => caller.id === input.owner || caller.id === 'stranger',
  };
  const flow = family(waiting, undefined, { route });
  await flow.app.start(flow.Parent, { id: 'p', owner: 'ann' });
  const cancel = (id, query = '') => flow.app.delete(RUN + query, as(id));
  expect([(await cancel('stranger')).status, (await cancel('bob')).status, (await flow.run()).status]).toEqual([
    404,
    403,
    'waiting',
  ]);
  expect([(await cancel('ann')).body.status, (await cancel('ann', '?wait=1')).body.status]).toEqual([
    'undoing',
    'cancelled',
  ]);
});
