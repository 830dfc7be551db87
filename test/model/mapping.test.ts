import { expect, test } from 'vitest';
import { toMapper } from '../../lib/model/mapping.js';

const context = { event: { order: { id: 'o-1' }, cents: 0, gift: false, payer: null }, meta: { id: 'e-1' } };
const map = (mapping) => toMapper('s', mapping)(context);

test('with no mapping the event is the input', () => {
  expect(map(undefined)).toEqual(context.event);
});

test('paths reach nested fields, the metadata and the whole event', () => {
  expect(map({ id: 'event.order.id', cause: 'meta.id', all: 'event' })).toEqual({
    id: 'o-1',
    cause: 'e-1',
    all: context.event,
  });
});

test('zero, false and null are carried over', () => {
  expect(map({ a: 'event.cents', b: 'event.gift', c: 'event.payer' })).toEqual({ a: 0, b: false, c: null });
});

test.each(['event.absent', 'event.absent.id', 'event.payer.name', 'event.order.id.length', 'event.constructor'])(
  '%s leads to no data, so its field is left out',
  (path) => {
    expect(map({ field: path })).toStrictEqual({});
  },
);

test('a function gets the event and its metadata', () => {
  expect(map(({ event, meta }) => ({ key: `${event.order.id}/${meta.id}` }))).toEqual({ key: 'o-1/e-1' });
});

test.each(['order.id', 'events.id', 'event.', 'event..id', 7])('%j is refused as a path', (path) => {
  expect(() => toMapper('s', { id: path })).toThrow(/input.id is .*not a path such as 'event.id'/);
});
