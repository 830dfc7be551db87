// The kit's clock stands still during an attempt, while the attempt's time limit runs on a real timer.
import { aggregate, command, defineModule, event, subscription } from 'eventspine';
import { createTestApp } from 'eventspine/testing';
import { expect, it, onTestFinished, vi } from 'vitest';
import * as z from 'zod';

// The kit takes its timers from this module, which fake timers leave alone.
vi.mock('node:timers', () => ({
  setTimeout: (call: () => void, ms: number) => setTimeout(call, ms),
  setImmediate: (call: () => void) => setImmediate(call),
  clearTimeout: (timer: NodeJS.Timeout) => clearTimeout(timer),
}));

const Started = event('jobs.v1.Started', z.object({}));
const Job = aggregate('Job', z.object({}));
const AddJob = command('AddJob', { creates: Job, input: z.object({}), id: () => 'job', handle: () => ({}) });

it('a handler that hangs after a refused dispatch spends its attempts', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  let runs = 0;
  const Hang = subscription('Hang', {
    on: Started,
    retry: { maxAttempts: 2 },
    handle: async ({ dispatch }) => {
      await dispatch(AddJob, {}).catch(() => undefined);
      // A third run ends well, so that the test fails and does not loop.
      if (++runs <= 2) await new Promise(() => undefined);
    },
  });
  const app = createTestApp(defineModule('jobs', { commands: [AddJob], subscriptions: [Hang] }));
  await app.dispatch(AddJob, {});

  let hasEnded = false;
  const work = app
    .deliver(Started, {})
    .then(() => app.advance('1h'))
    .finally(() => {
      hasEnded = true;
    });
  while (!hasEnded) await vi.advanceTimersByTimeAsync(1000);
  await work;

  expect(runs).toBe(2);
  expect(app.deadLetters()).toMatchObject([{ attempts: 2, error: expect.stringContaining('took more than') }]);
});
