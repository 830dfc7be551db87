import { randomUUID } from 'node:crypto';
import { expect, inject, test } from 'vitest';
import { dueKey } from '../../lib/aws/keys.js';
import { connectDynamoDb } from '../../lib/local/services/dynamodb.js';
import { call } from '../../lib/local/services/service.js';
import { sweepIsWanted } from '../../lib/local/triggers/idle-sweeps.js';

test('sweeps rest, but for the grace after a start or a write, a row that is due, and each new minute', async () => {
  const { dynamodb } = connectDynamoDb(inject('dynamodbEndpoint'));
  const TableName = randomUUID();
  const key = (AttributeName: string, KeyType = 'HASH') => ({ AttributeName, KeyType });
  await call(dynamodb, 'CreateTable', {
    TableName,
    BillingMode: 'PAY_PER_REQUEST',
    AttributeDefinitions: ['pk', 'due'].map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
    KeySchema: [key('pk')],
    GlobalSecondaryIndexes: [
      { IndexName: 'open', KeySchema: [key('pk'), key('due', 'RANGE')], Projection: { ProjectionType: 'KEYS_ONLY' } },
    ],
  });
  const at = (second: number) => Date.UTC(2030, 0) + second * 1000;
  for (const due of [dueKey('dead', at(0)), dueKey('open', at(77))]) {
    await call(dynamodb, 'PutItem', { TableName, Item: { pk: { S: due }, due: { S: due } } });
  }
  let second = 0;
  const lastWrite = () => (second > 31 ? at(31) : 0);
  const isWanted = sweepIsWanted({ dynamodb, tableName: TableName, graceMs: 10_000, lastWrite });
  const swept = [];
  for (; second <= 81; second += 3) if (await isWanted(at(second))) swept.push(second);
  expect(swept).toEqual([0, 3, 6, 9, 12, 33, 36, 39, 42, 60, 78, 81]);
});
