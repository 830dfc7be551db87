import { defineModule, workflow } from 'eventspine';
import { createTestApp } from 'eventspine/testing';
import { expect, it } from 'vitest';
import * as z from 'zod';

it("fails a tenant's run that does not replay the same", async () => {
  const Flow = workflow('Flow', {
    input: z.object({}),
    async run({ call, sleep }) {
      await call('first', () => 1);
      await sleep(`until ${Date.now()}`, '1m');
    },
  });
  const app = createTestApp(defineModule('books', { workflows: [Flow] }), { tenant: 'acme' });
  await expect(app.start(Flow, {})).rejects.toThrow(/does not replay the same[\s\S]*In the next:\n {2}sleep/);
});

it("passes a tenant's run that does", async () => {
  const Flow = workflow('Flow', { input: z.object({}), run: ({ call }) => call('first', () => 1) });
  const app = createTestApp(defineModule('books', { workflows: [Flow] }), { tenant: 'acme' });
  expect(await app.start(Flow, {})).toMatchObject({ status: 'completed', result: 1 });
});
