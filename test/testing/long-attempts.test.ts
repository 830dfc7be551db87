// Attempts with a long timeout, in the kit.
import { setTimeout as sleep } from 'node:timers/promises';
import { defineModule, event, subscription } from 'eventspine';
import { createTestApp } from 'eventspine/testing';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { declare, Replied, Started } from '../runtime/workflows/flows.js';

const Uploaded = event('videos.v1.Uploaded', z.object({}));
const videos = (handle) =>
  defineModule('transcoding', {
    subscriptions: [subscription('Transcode', { on: Uploaded, timeout: '10m', retry: { maxAttempts: 2 }, handle })],
  });

it('a handler with a long timeout may await real work', async () => {
  const app = createTestApp(videos(() => sleep(30)));
  await app.deliver(Uploaded, {});
  expect(app.deliveries()).toMatchObject([{ status: 'done', attempts: 1 }]);
});

it("one that hangs times out on the kit's clock, and not before", async () => {
  const signals: AbortSignal[] = [];
  const app = createTestApp(
    videos(({ signal }) => new Promise(() => signals.push(signal))),
    { realWait: '1ms' },
  );
  await app.deliver(Uploaded, {});
  await app.advance('599s');
  expect(signals.map(({ aborted }) => aborted)).toEqual([false]);
  await app.advance('1s');
  expect(signals.map(({ aborted }) => aborted)).toEqual([true]);
  const abortedAt = [];
  await app.advance('1m');
  signals[1].addEventListener('abort', () => abortedAt.push(app.now().toISOString().slice(11, 16)));
  await app.advance('1h');
  expect(abortedAt).toEqual(['00:20']);
  expect(app.deadLetters()).toMatchObject([{ attempts: 2, error: expect.stringContaining('more than 600.0s') }]);
});

it('a call stays in flight while its run takes events, until the test answers it', async () => {
  const answers = [];
  const { module, Flow } = declare(
    async ({ call, waitFor }) => [
      await call('slow', () => new Promise((resolve) => answers.push(resolve))),
      (await waitFor('reply', Replied)).event.text,
    ],
    { callTimeout: '14m' },
  );
  const app = createTestApp(module, { realWait: '1ms' });
  await app.deliver(Started, { id: 'r' });
  await app.advance('13m');
  await app.deliver(Replied, { id: 'r', text: 'yes' });
  answers[0]('read');
  await app.settle();
  expect([answers.length, (await app.runOf(Flow, 'r')).result]).toEqual([1, ['read', 'yes']]);
  app.expectHandled();
});

it('a call has the 11.4 seconds that it has on AWS, and may not ask for more', async () => {
  const errorWith = async (timeout?: string) => {
    const { module } = declare(({ call }) => call('c', () => new Promise(() => {}), { timeout }), {
      retry: { maxAttempts: 1 },
    });
    const app = createTestApp(module, { realWait: '1ms' });
    await app.deliver(Started, { id: 'r' });
    await app.advance('1m');
    return app.deadLetters()[0].error;
  };
  expect(await errorWith()).toContain('took more than 11.4s');
  expect(await errorWith('12s')).toContain('more than the workflow allows');
});

it('a failed expectation says that an attempt is in flight, and not that it is being retried', async () => {
  const app = createTestApp(declare(({ call }) => call('c', () => new Promise(() => {}))).module, { realWait: '1ms' });
  await app.deliver(Started, { id: 'r' });
  expect(() => app.expectHandled()).toThrow('Flow: an attempt is still in flight');
});
