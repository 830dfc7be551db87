// The least that keeps eventspine's promise: its requests, items and conditions, by hand.
import { createHash } from 'node:crypto';
import { BatchGetItemCommand, type TransactWriteItem } from '@aws-sdk/client-dynamodb';
import type { APIGatewayProxyEventV2, SQSEvent } from 'aws-lambda';
import type { Invoke } from '../handlers.js';
import { CALLER } from '../inputs.js';
import { commit, decideCommand, decideShipment, FORMAT, type Incoming, keyOf, type Store, ttlIn } from './by-hand.js';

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
      },
      ConditionExpression: 'attribute_not_exists(pk) OR #ttl < :now',
      ExpressionAttributeNames: { '#ttl': 'ttl' },
      ExpressionAttributeValues: { ':now': { N: String(Date.now() / 1000) } },
    };
    await commit(store, [{ Put }, ...actions]);
  };
}

export function floorSubscriber(store: Store): Invoke<SQSEvent> {
  const { client, TableName } = store;
  const rowKey = ({ id }: Incoming): ReturnType<typeof keyOf> => keyOf(`D#shipping#Ship#${id.slice(-1)}`, id);
  const deliver = (incoming: Incoming): Promise<void> => {
    const { actions, event } = decideShipment(store, incoming);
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
      ConditionExpression: 'attribute_not_exists(pk) OR #status IN (:pending, :retrying, :dead)',
      ExpressionAttributeNames: { '#status': 'status' },
      ExpressionAttributeValues: {
        ':pending': { S: 'pending' },
        ':retrying': { S: 'retrying' },
        ':dead': { S: 'dead' },
      },
    };
    return commit(store, [{ Put }, ...actions]);
  };
  return async ({ Records }) => {
    const events = Records.map(({ body }): Incoming => JSON.parse(body));
    const Keys = [...events.map(rowKey), ...events.map(({ data }) => keyOf(`A#shipping#Shipment#${data.order_id}`))];
    const RequestItems = { [TableName]: { Keys, ConsistentRead: true } };
    const { Responses } = await client.send(new BatchGetItemCommand({ RequestItems }));
    if (Responses?.[TableName]?.length) throw new Error('The benchmark sends no event twice.');
    await Promise.all(events.map(deliver));
  };
}
