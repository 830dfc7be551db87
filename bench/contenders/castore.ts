// Not like for like: a command writes one event item, with no transaction, stored state or idempotency key.
import { type Aggregate, EventStore, EventType } from '@castore/core';
import { DynamoDBSingleTableEventStorageAdapter } from '@castore/event-storage-adapter-dynamodb';
import type { APIGatewayProxyEventV2 } from 'aws-lambda';
import type { Invoke } from '../handlers.js';
import type { Store } from './by-hand.js';

export function castoreApi({ client, TableName }: Store): Invoke<APIGatewayProxyEventV2> {
  const orders = new EventStore({
    eventStoreId: 'ORDERS',
    eventTypes: [
      new EventType<'PLACED', { total_cents: number }>({ type: 'PLACED' }),
      new EventType<'PAID'>({ type: 'PAID' }),
    ],
    reducer: (_: Aggregate & { status: string }, { aggregateId, version, type }) => ({
      aggregateId,
      version,
      status: type === 'PLACED' ? 'PENDING' : 'PAID',
    }),
    eventStorageAdapter: new DynamoDBSingleTableEventStorageAdapter({ tableName: TableName, dynamoDBClient: client }),
  });
  return async ({ routeKey, body = '' }) => {
    const { order_id: aggregateId, total_cents } = JSON.parse(body);
    if (routeKey.endsWith('PlaceOrder')) {
      return void (await orders.pushEvent({ aggregateId, version: 1, type: 'PLACED', payload: { total_cents } }));
    }
    const { aggregate } = await orders.getExistingAggregate(aggregateId);
    if (aggregate.status !== 'PENDING') throw new Error('The order is not pending.');
    await orders.pushEvent({ aggregateId, version: aggregate.version + 1, type: 'PAID' });
  };
}
