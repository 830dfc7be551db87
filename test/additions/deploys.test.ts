// An event that names its audience, and the cursors of a prefix and of a dropped type.
import { expect, it } from 'vitest';
import { isExpected } from '../../lib/runtime/events/audience.js';
import { readEnvelope } from '../../lib/runtime/events/envelope.js';
import { openFixture } from './table.js';

const ref = { module: 'kept', subscription: 'Books' };

it('a stored event names the subscription and the types that its publisher expected', async () => {
  const { store, event } = await openFixture('deploys');
  const envelope = readEnvelope((await store.getEnvelopes([event]))[0]);
  const expected = ['In', 'Out', 'Other'].map((name) => isExpected(envelope, ref, `kept.v1.${name}`));
  expect(expected).toEqual([true, true, false]);
  expect(isExpected(envelope, { ...ref, subscription: 'Other' }, event.type)).toBe(false);
});

it('stored cursors keep their gaps and their prefix', async () => {
  const { store, now } = await openFixture('deploys');
  const cursors = await store.listCursors('kept');
  expect(cursors.map(({ eventName, gapUntil }) => [eventName, gapUntil])).toEqual([
    ['kept.v1.*', undefined],
    ['kept.v1.Out', now],
    ['kept.v2.Moved', Number.MAX_SAFE_INTEGER],
  ]);
});
