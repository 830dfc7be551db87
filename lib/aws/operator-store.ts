import { TransactWriteItemsCommand } from '@aws-sdk/client-dynamodb';
import type { OperatorStore } from '../operator/ports.js';
import { attributes, text, toItem } from './items.js';
import { aggregateKey, cursorKey, LIST_INDEX, listKey, outboxPartition, pauseKey, readAggregateKey } from './keys.js';
import { cursorItem, unmoved } from './sweep-store.js';
import { errorName, storageFailed, type Table } from './table.js';

export function operatorStore(table: Table): OperatorStore {
  const { client, name: TableName } = table;
  return {
    deleteCursor: (cursor) => table.delete(cursorKey(cursor)),
    async setPause(ref, paused) {
      await (paused === undefined ? table.delete(pauseKey(ref)) : table.put(toItem(pauseKey(ref), { paused })));
    },
    moveCursors(moves) {
      const TransactItems = moves.map(({ seen, next }) => ({
        Put: { TableName, Item: cursorItem(next), ...unmoved(seen) },
      }));
      return client.send(new TransactWriteItemsCommand({ TransactItems })).then(
        () => true,
        (error: unknown) => errorName(error) !== 'TransactionCanceledException' && storageFailed(error),
      );
    },
    async listRuns(ref, after, limit) {
      const list = listKey(ref);
      const prefix = ref.tenant === undefined ? undefined : aggregateKey({ ...ref, id: '' }).pk;
      const { items, more } = await table.query({
        IndexName: LIST_INDEX,
        KeyConditionExpression: `#list = :list${prefix ? ' AND begins_with(pk, :prefix)' : ''}`,
        ExpressionAttributeNames: { '#list': 'list' },
        ExpressionAttributeValues: attributes({ ':list': list, ':prefix': prefix }),
        ExclusiveStartKey: after && attributes({ ...aggregateKey(after), list }),
        Limit: limit,
      });
      return { items: items.map((item) => readAggregateKey(text(item, 'pk'))), more };
    },
    async latestEventIds(eventName, shard, limit, before = '~') {
      const { items } = await table.query({
        KeyConditionExpression: 'pk = :pk AND sk < :before',
        ExpressionAttributeValues: attributes({ ':pk': outboxPartition(eventName, shard), ':before': before }),
        ProjectionExpression: 'sk',
        ScanIndexForward: false,
        Limit: limit,
      });
      return items.map((item) => text(item, 'sk'));
    },
  };
}
