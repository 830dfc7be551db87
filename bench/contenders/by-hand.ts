// Items and conditions as eventspine stores them, written with nothing but the SDK: no validation, logs or retries.
import {
  type DynamoDBClient,
  GetItemCommand,
  type TransactWriteItem,
  TransactWriteItemsCommand,
} from '@aws-sdk/client-dynamodb';
import { parse, v7 } from 'uuid';
import type { Item } from '../../lib/aws/items.js';
import { CALLER } from '../inputs.js';

export interface Store {
  readonly client: DynamoDBClient;
  readonly TableName: string;
}

export interface Change {
  readonly actions: TransactWriteItem[];
  readonly answer: { readonly id: string; readonly version: number };
  readonly event: { readonly id: string; readonly type: string };
  readonly correlation: string;
}

export interface Incoming {
  readonly id: string;
  readonly correlationid: string;
  readonly hops: number;
  readonly actor?: string;
  readonly data: { readonly order_id: string };
}

export const FORMAT = { format: { N: '1' } };

export const keyOf = (pk: string, sk = '-'): Item => ({ pk: { S: pk }, sk: { S: sk } });

export const ttlIn = (days: number): Item => ({ ttl: { N: String(Math.ceil(Date.now() / 1000) + days * 86_400) } });

interface Decision {
  readonly module: string;
  readonly aggregate: string;
  readonly seen: number;
  readonly state: object;
  readonly event: string;
  readonly data: Incoming['data'];
  readonly cause?: Incoming;
  /** The aggregate's latest events, as it was read. */
  readonly previous?: string | undefined;
}

/** Stands for the token of the one subscription that takes the event. */
const SUBSCRIPTIONS_OF: Record<string, string> = { OrderPlaced: 'AAAAA' };

function change(
  { TableName }: Store,
  { module, aggregate, seen, state, event, data, cause, previous }: Decision,
): Change {
  const id = v7();
  const type = `${module}.v1.${event}`;
  const version = seen + 1;
  const correlation = cause?.correlationid ?? v7();
  const envelope = JSON.stringify({
    specversion: '1.0',
    id,
    source: module,
    type,
    time: new Date().toISOString(),
    subject: `${aggregate}/${data.order_id}`,
    correlationid: correlation,
    causationid: cause?.id,
    hops: cause ? cause.hops + 1 : 0,
    aggregateversion: version,
    sequence: version,
    previous,
    actor: cause ? cause.actor : JSON.stringify({ kind: 'iam', id: CALLER }),
    expirytime: new Date(Date.now() + 30 * 86_400_000).toISOString(),
    audience: SUBSCRIPTIONS_OF[event],
    data,
  });
  const condition =
    seen === 0
      ? { ConditionExpression: 'attribute_not_exists(pk)' }
      : {
          ConditionExpression: '#name = :seen',
          ExpressionAttributeNames: { '#name': 'version' },
          ExpressionAttributeValues: { ':seen': { N: String(seen) } },
        };
  const key = keyOf(`A#${module}#${aggregate}#${data.order_id}`);
  const others = previous && !previous.startsWith(`${type}:`) ? `,${previous.slice(`${module}.v1.`.length)}` : '';
  const latest = { S: `${type}:${Buffer.from(parse(id)).toString('base64url')}${others}` };
  const count = { N: String(version) };
  const stored = { ...key, ...FORMAT, version: count, state: { S: JSON.stringify(state) }, sequence: count, latest };
  const outbox = { ...keyOf(`O#${type}#${id.slice(-1)}`, id), ...FORMAT, envelope: { S: envelope }, ...ttlIn(30) };
  return {
    actions: [{ Put: { TableName, Item: stored, ...condition } }, { Put: { TableName, Item: outbox } }],
    answer: { id: data.order_id, version },
    event: { id, type },
    correlation,
  };
}

/** PlaceOrder or MarkOrderPaid, by the route. */
export async function decideCommand(store: Store, routeKey: string, body = ''): Promise<Change> {
  const { order_id, total_cents } = JSON.parse(body);
  const order = { module: 'ordering', aggregate: 'Order' };
  if (routeKey.endsWith('PlaceOrder')) {
    const data = { order_id, total_cents };
    return change(store, { ...order, seen: 0, state: { status: 'PENDING', total_cents }, event: 'OrderPlaced', data });
  }
  const Item = await get(store, `A#ordering#Order#${order_id}`);
  const state = JSON.parse(Item?.state?.S ?? '');
  if (state.status !== 'PENDING') throw new Error('The order is not pending.');
  const seen = Number(Item?.version?.N);
  return change(store, {
    ...order,
    seen,
    state: { ...state, status: 'PAID' },
    event: 'OrderPaid',
    data: { order_id },
    previous: Item?.latest?.S,
  });
}

export function decideShipment(store: Store, cause: Incoming): Change {
  const data = { order_id: cause.data.order_id };
  const shipment = { module: 'shipping', aggregate: 'Shipment', seen: 0, state: { status: 'PENDING' } };
  return change(store, { ...shipment, event: 'ShipmentOpened', data, cause });
}

/** @param item the tally, as it was read or last written */
export function decideCount(store: Store, cause: Incoming, item: Item | undefined): Change {
  const state = { count: JSON.parse(item?.state?.S ?? '{"count":0}').count + 1 };
  const tally = { module: 'books', aggregate: 'Tally', seen: Number(item?.version?.N ?? 0), previous: item?.latest?.S };
  return change(store, { ...tally, state, event: 'Counted', data: { order_id: cause.data.order_id }, cause });
}

export async function commit({ client }: Store, TransactItems: TransactWriteItem[]): Promise<void> {
  await client.send(new TransactWriteItemsCommand({ TransactItems }));
}

export async function get({ client, TableName }: Store, pk: string): Promise<Item | undefined> {
  return (await client.send(new GetItemCommand({ TableName, Key: keyOf(pk), ConsistentRead: true }))).Item;
}
