// The app that wrote webhooks.json. A body is a count of events.
import { paginateScan } from '@aws-sdk/client-dynamodb';
import { defineModule, event, webhook } from 'eventspine';
import * as z from 'zod';
import { systemClock } from '../../lib/aws/system-clock.js';
import { router } from '../../lib/http/router.js';
import { assembleApp } from '../../lib/model/app.js';
import { toHttpRequest } from '../../lib/testing/calls.js';

const Opened = event('kept.v1.Opened', z.object({ n: z.number() }));
const notices = webhook('notices', {
  verify: ({ headers, url }) => (headers.id ? { id: headers.id } : headers['signed-url'] === url),
  secret: 'key',
  emits: [Opened],
  toEvents: ({ body, emit }) => {
    for (let n = 0; n < Number(body); n++) emit(Opened, { n });
  },
});
const module = defineModule('kept', { webhooks: [notices] });

/** Gives the status of the answer. Without an id, the URL is what is signed. */
export async function post(store, now: number, count: number, { id = undefined as string, query = '' }) {
  const runtime = {
    app: assembleApp('app', [module], []),
    store,
    clock: { ...systemClock, now: () => now },
    telemetry: { log() {}, metric() {} },
    secrets: { get: async () => 'key' },
    retentionMs: 1e9,
  };
  const url = `https://api.test/webhooks/notices${query}`;
  const request = toHttpRequest(runtime, 'POST /webhooks/notices', id ? { id } : { 'signed-url': url }, count, url);
  return (await router(runtime, module)(request)).statusCode;
}

/** The number of each event in the outbox, in order. */
export async function numbersIn(table): Promise<number[]> {
  const numbers: number[] = [];
  for await (const { Items } of paginateScan({ client: table.client }, { TableName: table.name })) {
    for (const { envelope } of Items) if (envelope) numbers.push(JSON.parse(envelope.S).data.n);
  }
  return numbers.sort((a, b) => a - b);
}
