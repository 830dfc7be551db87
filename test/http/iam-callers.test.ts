import { randomUUID } from 'node:crypto';
import { CreateTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { aggregate, command, defineApp, defineModule, expose } from 'eventspine';
import { expect, inject, it, vi } from 'vitest';
import * as z from 'zod';
import { createHandler } from '../../functions/api.js';
import { clientConfig } from '../../lib/local/offline.js';

const TableName = `callers-${randomUUID()}`;
const keys = Object.entries({ pk: 'HASH', sk: 'RANGE' });
await new DynamoDBClient(clientConfig(inject('dynamodbEndpoint'))).send(
  new CreateTableCommand({
    TableName,
    BillingMode: 'PAY_PER_REQUEST',
    KeySchema: keys.map(([AttributeName, KeyType]) => ({ AttributeName, KeyType })),
    AttributeDefinitions: keys.map(([AttributeName]) => ({ AttributeName, AttributeType: 'S' })),
  }),
);
vi.stubEnv('AWS_ENDPOINT_URL_DYNAMODB', inject('dynamodbEndpoint'));
vi.stubEnv('EVENTSPINE_TABLE', TableName);
vi.stubEnv('EVENTSPINE_RETENTION_MS', '1000000');
vi.stubEnv('EVENTSPINE_STORED_AS', 'notes');

const Note = aggregate('Note', z.object({ owner: z.string() }));
const Write = command('Write', { creates: Note, input: z.object({}), handle: ({ caller }) => ({ owner: caller.id }) });
const http = [
  expose(Write, { view: ({ caller }) => caller }),
  expose(Note, { allow: ({ caller, state }) => state.owner === caller.id }),
];
const handler = createHandler(defineApp('app', { modules: [defineModule('notes', { commands: [Write], http })] }));

const userArn = 'arn:aws:sts::000000000000:assumed-role/Members/CognitoIdentityCredentials';
const role = 'arn:aws:iam::000000000000:role/Members';
const member = (name) => ({
  identityId: `us-east-1:${name}`,
  identityPoolId: 'us-east-1:pool',
  amr: ['authenticated'],
});

async function call(cognitoIdentity, request) {
  const requestContext = { authorizer: { iam: { userArn, cognitoIdentity } } };
  const context = { awsRequestId: 'request', getRemainingTimeInMillis: () => 60_000 };
  return JSON.parse((await handler({ ...request, requestContext }, context)).body);
}
const write = (identity, headers) => call(identity, { routeKey: 'POST /notes/Write', body: '{}', headers });
const read = (identity, id) => call(identity, { routeKey: 'GET /notes/Note/{id+}', pathParameters: { id } });

it('names a user of an identity pool by its identity, with the pool and the role beside it', async () => {
  expect((await write(member('first'))).result).toEqual({
    kind: 'iam',
    id: 'us-east-1:first',
    issuer: 'us-east-1:pool',
    claims: { role, amr: '[authenticated]' },
  });
});

it('names any other session by its role', async () => {
  expect((await write(null)).result).toEqual({ kind: 'iam', id: role });
});

it("keeps one user of a pool from another's items", async () => {
  const { id } = await write(member('first'));
  expect([await read(member('first'), id), await read(member('second'), id)]).toMatchObject([{ id }, { status: 404 }]);
});

it('gives each user of a pool its own idempotency keys', async () => {
  const idOf = async (name) => (await write(member(name), { 'idempotency-key': 'shared' })).id;
  const first = await idOf('first');
  expect(await idOf('second')).not.toBe(first);
  expect(await idOf('first')).toBe(first);
});
