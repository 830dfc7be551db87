// The app that wrote carrier.json.
import { defineModule, event, workflow } from 'eventspine';
import * as z from 'zod';
import { systemClock } from '../../lib/aws/system-clock.js';
import { assembleApp } from '../../lib/model/app.js';
import { DAY } from '../../lib/model/duration.js';
import { deliverBatch } from '../../lib/runtime/delivery/deliver-batch.js';
import { writesOf } from '../../lib/runtime/support/records.js';
import { runAccess } from '../../lib/runtime/workflows/run-access.js';

const Started = event('kept.v1.Started', z.object({}));

/** The app at one moment. */
export function carriedAt(real, now: number, second) {
  const Flow = workflow('Flow', {
    on: Started,
    id: () => 'r',
    async run({ call }) {
      const [hole] = await call('first', () => [undefined]);
      return [hole === undefined, await call('second', second, { onFailure: 'throw', retry: { maxAttempts: 2 } })];
    },
  });
  const app = assembleApp('kept', [defineModule('kept', { workflows: [Flow] })], [Started]);
  const left: string[] = [];
  const commit = (transaction) => {
    left.push(...writesOf(transaction, 'event').map(({ envelope }) => envelope));
    return real.commit(transaction);
  };
  const clock = { ...systemClock, now: () => now };
  const runtime = {
    app,
    store: { ...real, commit },
    clock,
    telemetry: { log() {}, metric() {} },
    retentionMs: 30 * DAY,
  };
  const messageOf = (body, requeued?) => ({ id: 'm', receipt: '-', body, receiveCount: 1, sentAt: now, requeued });
  const sent = [];
  const inbox = {
    visibilityMs: 180_000,
    async release() {},
    requeue: async (body, _, requeued) => void sent.push(messageOf(body, requeued)),
  };
  return {
    run: () => runAccess(runtime).runOf(Flow, 'r'),
    /** Runs a message, and all that follow from it. */
    async deliver(body: string) {
      for (let next = messageOf(body); next; next = sent.shift() ?? (left.length > 0 && messageOf(left.shift())))
        await deliverBatch({ runtime, subscriber: app.subscribers[0], inbox }, [next], now + 30_000);
    },
  };
}
