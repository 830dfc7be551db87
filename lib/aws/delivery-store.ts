import type { DeliveryStore } from '../runtime/ports.js';
import { rowCondition } from './conditions.js';
import { deliveryItem, toAggregate, toDelivery } from './items.js';
import { aggregateKey, deliveryKey } from './keys.js';
import type { Table } from './table.js';

export function deliveryStore(table: Table): DeliveryStore {
  return {
    async getDeliveries(deliveries, aggregates = []) {
      const items = await table.getMany([...deliveries.map(deliveryKey), ...aggregates.map(aggregateKey)]);
      return {
        rows: items.slice(0, deliveries.length).map((item) => item && toDelivery(item)),
        aggregates: items.slice(deliveries.length).map((item) => item && toAggregate(item)),
      };
    },
    putDelivery: (ref, row, condition) => table.put(deliveryItem(ref, row), rowCondition(condition)),
  };
}
