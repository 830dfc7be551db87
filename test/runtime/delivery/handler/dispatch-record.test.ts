// The record of a delivery's dispatches: what it costs, what it shows, and when it goes.
import { listener, reject, useCase } from 'eventspine';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { DAY, SECOND } from '../../../../lib/model/duration.js';
import { discard } from '../../../../lib/operator/repair.js';
import { retire } from '../../../../lib/operator/retire.js';
import { START, throttled } from '../../../support/virtual.js';
import { Bill, blip, Charge, Charged, Levy, startFees } from './fees.js';

it('a handler with 1,000 dispatches gets further in each attempt, since a repeat makes no request', async () => {
  const app = await startFees(
    [],
    async ({ dispatch }) => {
      for (let n = 0; n < 1000; n++) await dispatch(Charge, { cents: 1, at: app.elapsed() }, { key: `${n}` });
    },
    { requestMs: 10 },
  );
  expect(await app.outcome()).toMatchObject({ status: 'done', charged: 1000 });
  expect([app.runs(), app.row(app.id).caused.length]).toEqual([2, 500]);
  expect(app.requests.filter((name) => name === 'commit')).toHaveLength(1000);
});

it('a use case that fills its transaction can be dispatched, and is recorded afterwards', async () => {
  const Many = useCase('Many', {
    input: z.object({}),
    run: ({ step }) => Promise.all(Array.from({ length: 99 }, (_, n) => step(Levy, { id: `f${n}` }))).then(() => null),
  });
  const app = await startFees([], ({ dispatch, run }) => dispatch(Many, {}).then(() => run === 1 && blip()), {
    useCases: [Many],
  });
  const commits = [];
  app.faults.commit = (forward, { writes }) =>
    commits.push(writes.find(({ kind }) => kind === 'dispatch')) && forward();
  expect(await app.outcome()).toMatchObject({ status: 'done' });
  expect([commits, await app.records()]).toMatchObject([[undefined], [{ operation: 'Many' }]]);
});

it('a listener that throws is logged, and the dispatch gets its answer', async () => {
  const listeners = [listener('Broken', { on: Charged, handle: blip })];
  const answers = [];
  const app = await startFees([], async ({ dispatch }) => answers.push(await dispatch(Charge, { cents: 5 })), {
    listeners,
  });
  expect([await app.outcome(), app.runs(), answers]).toMatchObject([{ status: 'done' }, 1, [{ id: 'a', version: 1 }]]);
  expect(app.logs).toContainEqual(
    expect.objectContaining({ level: 'error', message: expect.stringContaining('listener Broken failed') }),
  );
});

describe('once the handler has returned', () => {
  it.each(['returned', 'thrown'])('a dispatch is refused, logged and counted (it has %s)', async (ending) => {
    let late = (..._) => Promise.resolve();
    const app = await startFees([], ({ dispatch }) => {
      late = dispatch;
      if (ending === 'thrown') throw reject('no', 'Never.');
    });
    await app.drain();
    await expect(app.run(late(Charge, { cents: 5 }))).rejects.toMatchObject({ code: 'late_dispatch' });
    expect([(await app.outcome()).charged, app.metrics.LateDispatches]).toEqual([0, 1]);
    expect(app.logs.at(-1)).toMatchObject({
      level: 'error',
      message: expect.stringContaining('after its handler had ended'),
    });
  });

  it.each([
    [2, { status: 'done', charged: 3 }],
    [13, { status: 'dead', code: 'declined', charged: 1 }],
  ])('one that follows from a dispatch still running belongs to the attempt (%i)', async (cents, outcome) => {
    const app = await startFees([], ({ dispatch }) => {
      void dispatch(Charge, { cents: 1 }, { key: 'first' })
        .then(() => dispatch(Charge, { cents }, { key: 'second' }))
        .catch(() => undefined);
    });
    expect(await app.outcome()).toMatchObject(outcome);
  });
});

const chargeThenReject = async ({ dispatch }) => {
  await dispatch(Charge, { cents: 1 }, { key: 'k' });
  await dispatch(Bill, { cents: 1 }, { key: 'k' });
  throw reject('no', 'Never.');
};
/** Of the request keys and the records, in days from the start. */
const expiries = async (app) =>
  [...app.store.requests.values(), ...(await app.records())].map(({ expiresAt }) =>
    Math.floor((expiresAt - START) / DAY),
  );

describe('the keys of its dispatches', () => {
  it.each([
    ['is done', {}, (context) => chargeThenReject(context).catch(() => undefined), () => undefined],
    ['is discarded by its policy', { onFailure: 'discard' }, chargeThenReject, () => undefined],
    [
      'is discarded by an operator',
      {},
      chargeThenReject,
      (app) => discard(app.runningApp(), { subscription: 'Collect', ids: 'all' }),
    ],
    ['is retired', {}, chargeThenReject, (app) => retire(app.runningApp(), app.ref)],
  ])('expire with the row when a delivery %s', async (_, retry, handle, operate) => {
    const app = await startFees([], handle, { retry });
    await app.drain();
    await app.run(Promise.resolve(operate(app)));
    expect(await expiries(app)).toEqual([50, 50, 50, 50]);
  });

  it('never expire while it is dead', async () => {
    const app = await startFees([], chargeThenReject);
    await app.drain();
    await app.world.publish(app.world.log.slice(0, 1));
    await app.drain();
    expect(await expiries(app)).toEqual(Array(4).fill(Infinity));
  });

  it.each(['a crash', 'a storage failure'])(
    'expire although %s comes just after the row is finished',
    async (fault) => {
      const app = await startFees([], (context) => chargeThenReject(context).catch(() => undefined));
      let writes = 0;
      app.faults.expireDispatch = (forward) =>
        writes++ !== 1 ? forward() : fault === 'a crash' ? app.crash() : throttled();
      await app.drain();
      expect([await expiries(app), app.runs(), writes]).toEqual([[50, 50, 50, 50], 1, 3]);
    },
  );

  it('expire when a discard that was cut short is run again', async () => {
    const app = await startFees([], chargeThenReject);
    const discarding = () => app.run(discard(app.runningApp(), { subscription: 'Collect', ids: 'all' }));
    await app.drain();
    app.faults.expireDispatch = throttled;
    await expect(discarding()).rejects.toThrow('throttled');
    app.faults.expireDispatch = undefined;
    await discarding();
    expect(await expiries(app)).toEqual([50, 50, 50, 50]);
  });
});

it.each(['retrying', 'dead', 'done'])(
  'a trace shows what the dispatches caused, in order, while the delivery is %s',
  async (status) => {
    const app = await startFees([], async ({ dispatch }) => {
      for (const cents of [1, 2, 3, 4])
        await dispatch(Charge, { cents }, { key: `${cents}` }).then(() => app.sleep(SECOND));
      if (status !== 'done') throw status === 'dead' ? reject('no', 'Never.') : new Error('a blip');
    });
    await app.run(app.invoke(app.receive()));
    expect(await app.traced()).toMatchObject({ status, caused: [1, 2, 3, 4].map((cents) => ({ data: { cents } })) });
    expect(app.requests).not.toContain('putDispatch');
  },
);

it('a dispatch that fills its transaction has a record as soon as it has committed', async () => {
  const Many = useCase('Many', {
    input: z.object({}),
    run: ({ step }) => Promise.all(Array.from({ length: 99 }, (_, n) => step(Levy, { id: `f${n}` }))).then(() => null),
  });
  const app = await startFees([], ({ dispatch }) => dispatch(Many, {}), { useCases: [Many] });
  await app.drain();
  expect([app.runs(), await app.records()]).toMatchObject([1, [{ operation: 'Many' }]]);
});
