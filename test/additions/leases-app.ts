// The app that wrote leases.json.
import { defineModule, event, workflow } from 'eventspine';
import * as z from 'zod';
import { toMessage } from '../../lib/aws/inbox.js';
import { systemClock } from '../../lib/aws/system-clock.js';
import { assembleApp } from '../../lib/model/app.js';
import { DAY, MINUTE } from '../../lib/model/duration.js';
import { deliverBatch } from '../../lib/runtime/delivery/deliver-batch.js';

export const Started = event('out.v1.Started', z.object({ id: z.string() }));

/** The app at one moment. @param outside the function of its one call */
export function leasingAt(store, now: number, outside: () => unknown) {
  const Flow = workflow('Flow', {
    on: Started,
    id: ({ event }) => event.id,
    callTimeout: '1m',
    run: ({ call }) => call('call', outside as () => string, { retry: { maxAttempts: 2, delay: '7s' } }),
  });
  const app = assembleApp('kept', [defineModule('kept', { workflows: [Flow] })], [Started]);
  const clock = { ...systemClock, slackMs: 0, now: () => now };
  const runtime = { app, store, clock, telemetry: { log() {}, metric() {} }, retentionMs: 30 * DAY };
  const inbox = { visibilityMs: 270_000, async release() {}, async requeue() {} };
  const attributes = { ApproximateReceiveCount: '1', SentTimestamp: String(now) };
  const deliver = (body: string, messageId = 'later') =>
    deliverBatch(
      { runtime, subscriber: app.subscribers[0], inbox },
      [toMessage({ messageId, receiptHandle: '-', body, attributes })],
      now + 2 * MINUTE,
    );
  return { Flow, runtime, deliver };
}
