// The least that keeps eventspine's promise: its requests, items and conditions, by hand.
import { createHash } from 'node:crypto';
import { BatchGetItemCommand, type TransactWriteItem } from '@aws-sdk/client-dynamodb';
import type { APIGatewayProxyEventV2, SQSEvent } from 'aws-lambda';
import type { Item } from '../../lib/aws/items.js';
import type { Invoke } from '../handlers.js';
import { CALLER } from '../inputs.js';
import {
  type Change,
  commit,
  decideCommand,
  decideCount,
  decideShipment,
  FORMAT,
  type Incoming,
  keyOf,
  type Store,
  ttlIn,
} from './by-hand.js';

const hash = (text: string, encoding: 'hex' | 'base64url'): string =>
  createHash('sha256').update(text).digest(encoding);

export function floorApi(store: Store): Invoke<APIGatewayProxyEventV2> {
  return async ({ routeKey, body = '', headers }) => {
    const { actions, answer, event, correlation } = await decideCommand(store, routeKey, body);
    const key = headers['idempotency-key'];
    if (!key) return commit(store, actions);
    const Put: TransactWriteItem['Put'] = {
      TableName: store.TableName,
      Item: {
        ...keyOf(`K#ordering#${hash(JSON.stringify([routeKey, CALLER, key]), 'hex')}`),
        ...FORMAT,
        fingerprint: { S: hash(body, 'base64url') },
        answer: { S: JSON.stringify(answer) },
        correlation: { S: correlation },
        caused: { S: JSON.stringify([event]) },
        ...ttlIn(1),
        access: { S: JSON.stringify({ names: [], all: true, hash: hash(JSON.stringify([key, []]), 'base64url') }) },
      },
      ConditionExpression: 'attribute_not_exists(pk) OR #ttl < :now',
      ExpressionAttributeNames: { '#ttl': 'ttl' },
      ExpressionAttributeValues: { ':now': { N: String(Date.now() / 1000) } },
    };
    await commit(store, [{ Put }, ...actions]);
  };
}

const rowKey = ({ id }: Incoming): Item => keyOf(`D#shipping#Ship#${id.slice(-1)}`, id);

function deliver(store: Store, incoming: Incoming, { actions, event }: Change): Promise<void> {
  const { TableName } = store;
  const Put: TransactWriteItem['Put'] = {
    TableName,
    Item: {
      ...rowKey(incoming),
      ...FORMAT,
      status: { S: 'done' },
      attempts: { N: '1' },
      finished: { N: String(Date.now()) },
      caused: { S: JSON.stringify([event]) },
      rev: { N: '1000000000000000' },
      ...ttlIn(50),
    },
    ConditionExpression: 'attribute_not_exists(finished)',
  };
  return commit(store, [{ Put }, ...actions]);
}

/** Reads the rows and the aggregates in one request, and finds none. */
async function readBatch({ client, TableName }: Store, { Records }: SQSEvent, prefix: string): Promise<Incoming[]> {
  const events = Records.map(({ body }): Incoming => JSON.parse(body));
  const aggregates = new Set(events.map(({ data }) => prefix + data.order_id));
  const Keys = [...events.map(rowKey), ...[...aggregates].map((pk) => keyOf(pk))];
  const RequestItems = { [TableName]: { Keys, ConsistentRead: true } };
  const { Responses } = await client.send(new BatchGetItemCommand({ RequestItems }));
  if (Responses?.[TableName]?.length) throw new Error('The benchmark sends no event twice.');
  return events;
}

export function floorSubscriber(store: Store): Invoke<SQSEvent> {
  return async (batch) => {
    const events = await readBatch(store, batch, 'A#shipping#Shipment#');
    await Promise.all(events.map((incoming) => deliver(store, incoming, decideShipment(store, incoming))));
  };
}

/** All of a batch goes to one aggregate. It commits one at a time, and does not read back what it has just written. */
export function floorHotSubscriber(store: Store): Invoke<SQSEvent> {
  return async (batch) => {
    let tally: Item | undefined;
    for (const incoming of await readBatch(store, batch, 'A#books#Tally#')) {
      const change = decideCount(store, incoming, tally);
      await deliver(store, incoming, change);
      tally = change.actions[0]?.Put?.Item;
    }
  };
}
