import { DeleteItemCommand, QueryCommand } from '@aws-sdk/client-dynamodb';
import type { OperatorStore } from '../operator/ports.js';
import { attributes, text } from './items.js';
import { cursorKey, outboxPartition } from './keys.js';
import { storageFailed, type Table } from './table.js';

export function operatorStore({ client, name: TableName }: Table): OperatorStore {
  return {
    async deleteCursor(cursor) {
      await client.send(new DeleteItemCommand({ TableName, Key: attributes(cursorKey(cursor)) })).catch(storageFailed);
    },
    async latestEventIds(eventName, shard, limit) {
      const query = new QueryCommand({
        TableName,
        KeyConditionExpression: 'pk = :pk',
        ExpressionAttributeValues: attributes({ ':pk': outboxPartition(eventName, shard) }),
        ProjectionExpression: 'sk',
        ScanIndexForward: false,
        Limit: limit,
      });
      const { Items = [] } = await client.send(query).catch(storageFailed);
      return Items.map((item) => text(item, 'sk'));
    },
  };
}
