// The app that wrote children.json.
import { randomUUID } from 'node:crypto';
import { defineModule, expose, workflow } from 'eventspine';
import * as z from 'zod';
import { systemClock } from '../../lib/aws/system-clock.js';
import { router } from '../../lib/http/router.js';
import { assembleApp } from '../../lib/model/app.js';
import { DAY } from '../../lib/model/duration.js';
import { deliverBatch } from '../../lib/runtime/delivery/deliver-batch.js';
import { writesOf } from '../../lib/runtime/support/records.js';
import { runAccess } from '../../lib/runtime/workflows/run-access.js';
import { TEST_CALLER, toHttpRequest } from '../../lib/testing/calls.js';

/** The app at one moment. The child "stuck" runs `ask`. */
export function familyAt(real, now: number, ask) {
  const Child = workflow('Child', {
    input: z.object({ id: z.string() }),
    id: ({ input }) => input.id,
    retry: { maxAttempts: 1 },
    async run({ id, call, sleep }) {
      if (id === 'sleeping') await sleep('nap', '1d');
      return id === 'stuck' ? call('ask', ask) : id;
    },
  });
  const Parent = workflow('Parent', {
    input: z.object({ id: z.string(), children: z.array(z.string()) }),
    id: ({ input }) => input.id,
    run({ input, child, progress }) {
      progress({ of: input.children.length });
      return Promise.all(input.children.map((id) => child(id, Child, { id })));
    },
  });
  const http = [expose(Parent, { allowStart: () => true, allowCancel: () => true })];
  const module = defineModule('kept', { workflows: [Parent, Child], http });
  const app = assembleApp('kept', [module]);
  /** The envelopes of the tasks that have been committed and not delivered. */
  const left: string[] = [];
  const commit = async (transaction) => {
    const reply = await real.commit(transaction);
    if (reply.kind === 'committed') left.push(...writesOf(transaction, 'event').map(({ envelope }) => envelope));
    return reply;
  };
  const runtime = {
    app,
    store: { ...real, commit },
    clock: { ...systemClock, now: () => now },
    telemetry: { log() {}, metric() {} },
    retentionMs: 30 * DAY,
  };
  const requeue = async (body: string) => void (JSON.parse(body).notbefore || left.push(body));
  const inbox = { visibilityMs: 180_000, async release() {}, requeue };
  async function deliver(body: string) {
    const subscriber = app.subscribers.find(({ name }) => JSON.parse(body).type.endsWith(`.${name}`));
    const message = { id: randomUUID(), receipt: '-', body, receiveCount: 1, sentAt: now };
    await deliverBatch({ runtime, subscriber, inbox }, [message], now + 30_000);
  }
  return {
    left,
    deliver,
    child: (id: string) => runAccess(runtime).runOf(Child, id),
    async send(key: string, { id = undefined, input = undefined, headers = {} }) {
      const request = { ...toHttpRequest(runtime, key, headers, input), caller: TEST_CALLER, id };
      return JSON.parse((await router(runtime, module)(request)).body);
    },
    /** Runs messages, and all that follow from them. */
    async settle(...bodies: string[]) {
      left.push(...bodies);
      while (left.length > 0) await deliver(left.shift());
    },
  };
}
