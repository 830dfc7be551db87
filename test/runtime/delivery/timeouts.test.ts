// The time that outside code gets, and the lease that it renews meanwhile.
import { describe, expect, it } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/model/duration.js';
import { deliverBatch } from '../../../lib/runtime/delivery/deliver-batch.js';
import { terminateRun } from '../../../lib/runtime/workflows/control.js';
import { never } from '../../support/virtual.js';
import { onVirtual } from '../workflows/flows.js';
import { startCounter } from './counter.js';

describe('a plain handler with a timeout', () => {
  it('starts once although it takes ten minutes, while sweeps and copies of its message come', async () => {
    let runs = 0;
    const app = startCounter(() => ++runs && app.sleep(10 * MINUTE - SECOND), { plain: true, timeout: '10m' });
    await app.sweepAt(0);
    const id = await app.ask();
    const running = app.invoke(app.receive());
    for (let minute = 1; minute < 10; minute++) {
      await app.sweepAt(minute * MINUTE);
      await app.run(app.invoke(app.receive()));
    }
    await app.run(running);
    expect([runs, app.count(), app.row(id)]).toMatchObject([1, 1, { status: 'done', attempts: 1 }]);
  });

  it.each([
    ['2s', 2],
    ['3m', 180],
  ])('gets all of its %s, and the error names the option', async (timeout, seconds) => {
    let tookMs = 0;
    const hang = ({ signal }, began = app.elapsed()) =>
      signal.addEventListener('abort', () => (tookMs = app.elapsed() - began)) ?? never();
    const app = startCounter(hang, { plain: true, timeout, retry: { maxAttempts: 1 } });
    const id = await app.ask();
    await app.drain();
    expect([tookMs, app.row(id).error]).toEqual([
      seconds * SECOND,
      `The attempt took more than ${seconds}.0s. Raise its "timeout".`,
    ]);
  });

  it.each([
    [{ plain: true, timeout: '15m' }, /at most 14m/],
    [{ plain: true, timeout: '0s' }, /more than zero/],
    [{ timeout: '1m' }, /goes with "handle"/],
  ])('is refused with %o', (options, error) => {
    expect(() => startCounter(undefined, options)).toThrow(error);
  });
});

describe('a call', () => {
  const errorOf = (flow) => flow.store.rows.entries('flows/Flow').find(([, row]) => row.status === 'dead')?.[1].error;

  it.for([
    [{}, '14m', /more than 840.0s. Raise its "callTimeout"/],
    [{ timeout: '3m' }, '14m', /more than 180.0s. Raise its "timeout"/],
    [{ timeout: '2s' }, undefined, /more than 2.0s. Raise its "timeout"/],
    [{}, undefined, /Raise its "callTimeout"/],
    [{ timeout: '3m' }, '1m', /Raise the workflow's "callTimeout"/],
    [{ timeout: '3m' }, undefined, /Raise the workflow's "callTimeout"/],
  ])('with %o under a callTimeout of %s names the option to raise', async ([options, callTimeout, error]) => {
    const flow = onVirtual(({ call }) => call('c', never, options), { callTimeout, retry: { maxAttempts: 1 } });
    await flow.start();
    await flow.drain();
    expect(errorOf(flow)).toMatch(error);
  });

  it('may ask for the default of 11.4 seconds, although its function has spent a moment before the batch', async () => {
    const flow = onVirtual(({ call }) => call('c', () => 'answered', { timeout: '11.4s' }));
    const consumer = { runtime: flow.runtime, subscriber: flow.world.deployed[0].subscriber, inbox: flow.queue };
    await flow.start();
    for (const _ of ['turn', 'call']) {
      await flow.relay();
      await flow.run(deliverBatch(consumer, flow.receive(), flow.runtime.clock.now() + 28 * SECOND));
    }
    expect([errorOf(flow), flow.journal().ending?.result]).toEqual([undefined, 'answered']);
  });

  it('may have more attempts than its workflow, and than its queue has receives', async () => {
    const starts = [];
    const fn = () => (starts.push(flow.elapsed()) < 20 ? Promise.reject(new Error('down')) : 'up');
    const flow = onVirtual(({ call }) => call('c', fn, { retry: { maxAttempts: 20, backoff: 'fixed' } }), {
      retry: { maxAttempts: 1, delay: '7s' },
    });
    await flow.start();
    await flow.drain();
    expect([flow.journal().ending.result, Math.round((starts[19] - starts[18]) / SECOND)]).toEqual(['up', 7]);
  });

  it('has its signal aborted by terminate', async () => {
    let reason: unknown;
    const fn = async ({ signal }) => {
      await terminateRun(flow.runtime, { name: 'Flow', ref: flow.ref }, 'r');
      await flow.relay();
      await flow.invoke(flow.receive());
      await new Promise((resolve) => signal.addEventListener('abort', resolve));
      reason = signal.reason.code;
    };
    const flow = onVirtual(({ call }) => call('c', fn), { callTimeout: '10m' });
    await flow.start();
    await flow.drain();
    expect([reason, flow.elapsed() < MINUTE]).toEqual(['terminated', true]);
  });
});
