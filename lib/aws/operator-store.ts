import { DeleteItemCommand } from '@aws-sdk/client-dynamodb';
import type { OperatorStore } from '../operator/ports.js';
import { attributes, text } from './items.js';
import { cursorKey, outboxPartition } from './keys.js';
import { storageFailed, type Table } from './table.js';

export function operatorStore(table: Table): OperatorStore {
  const { client, name: TableName } = table;
  return {
    async deleteCursor(cursor) {
      await client.send(new DeleteItemCommand({ TableName, Key: attributes(cursorKey(cursor)) })).catch(storageFailed);
    },
    async latestEventIds(eventName, shard, limit) {
      const { items } = await table.query({
        KeyConditionExpression: 'pk = :pk',
        ExpressionAttributeValues: attributes({ ':pk': outboxPartition(eventName, shard) }),
        ProjectionExpression: 'sk',
        ScanIndexForward: false,
        Limit: limit,
      });
      return items.map((item) => text(item, 'sk'));
    },
  };
}
