// The app that wrote limits.json.
import { defineModule, event, subscription } from 'eventspine';
import * as z from 'zod';
import { systemClock } from '../../lib/aws/system-clock.js';
import { assembleApp } from '../../lib/model/app.js';
import { DAY } from '../../lib/model/duration.js';
import { deliverBatch } from '../../lib/runtime/delivery/deliver-batch.js';
import { GRACE_MS, planOf } from '../../lib/runtime/sweep/plan.js';
import { wakeLines } from '../../lib/runtime/sweep/wake-lines.js';
import { MemoryQueue } from '../../lib/testing/memory/queue.js';

const Due = event('kept.v1.Due', z.object({ id: z.string() }));

/** The app at one moment, on a clock that stands still. */
export function limitedAt(store, now: number) {
  const mailed = [];
  const Mail = subscription('Mail', {
    on: Due,
    concurrency: { limit: 1 },
    rateLimit: { count: 1, per: '1h' },
    handle: ({ event }) => void mailed.push(event.id),
  });
  const app = assembleApp('kept', [defineModule('kept', { subscriptions: [Mail] })], [Due]);
  const clock = { ...systemClock, slackMs: 0, now: () => now };
  const runtime = { app, store, clock, telemetry: { log() {}, metric() {} }, retentionMs: 30 * DAY };
  const [subscriber, queue] = [app.subscribers[0], new MemoryQueue(clock.now, 5)];
  const target = { ...planOf(subscriber), queue };
  async function drain() {
    for (let [held] = queue.visible(); held; [held] = queue.visible()) {
      const batch = queue.receive([held]);
      queue.acknowledge(batch, await deliverBatch({ runtime, subscriber, inbox: queue }, batch, now + 30_000));
    }
    return mailed;
  }
  const wake = () => wakeLines({ runtime: { ...runtime, graceMs: GRACE_MS }, target, deadline: Infinity });
  return { queue, drain, wakeLines: () => wake().then(drain) };
}
