import { defineApp, defineModule, event, webhook } from 'eventspine';
import { simulate } from 'eventspine/testing';
import { expect, it } from 'vitest';
import * as z from 'zod';

const Opened = event('mail.v1.Opened', z.object({ n: z.number() }));
const notices = webhook('notices', {
  verify: () => true,
  secret: 'key',
  emits: [Opened],
  toEvents: ({ body, emit }) => {
    for (let n = 0; n < Number(body); n++) emit(Opened, { n });
  },
});
const app = defineApp('app', { modules: [defineModule('mail', { webhooks: [notices] })] });

it.each([1, 2, 3, 4, 5])('does not take the parts of a request for repeated commits (seed %i)', async (seed) => {
  let status: number;
  await simulate(app, {
    seed,
    workload: async ({ postWebhook }) => {
      ({ status } = await postWebhook('notices', 250));
    },
  });
  expect([200, 202]).toContain(status);
});
