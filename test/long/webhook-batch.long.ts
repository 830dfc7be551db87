// Prints how long a webhook takes to commit many events to DynamoDB Local. Its clock stands still, so no deadline applies.
import { afterAll, expect, it } from 'vitest';
import { startDynamoDbLocal } from '../../lib/local/dynamodb-local.js';
import { numbersIn, post } from '../additions/webhooks-app.js';
import { createTable } from '../support/aws-ports.js';

const dynamodb = await startDynamoDbLocal();
afterAll(() => dynamodb.stop());

it.each([500, 5000])('commits %i events once each', async (count) => {
  const { table, store } = await createTable(dynamodb.endpoint);
  const now = Date.now();
  for (const status of [202, 200]) {
    const began = performance.now();
    expect(await post(store, now, count, { id: 'one' })).toBe(status);
    console.log(`${count} events, answered ${status}: ${Math.round(performance.now() - began)} ms`);
  }
  expect(await numbersIn(table)).toEqual(Array.from({ length: count }, (_, n) => n));
});
