import { expect, it } from 'vitest';
import { MINUTE } from '../../../lib/model/duration.js';
import { GRACE_MS } from '../../../lib/runtime/sweep/plan.js';
import { sweep } from '../../../lib/runtime/sweep/sweep.js';
import { outside, Place } from '../../console/busy-app.js';
import type { Scene } from './scene.js';

const rowOf = (name: string) => `.counts tr:has(code:text-is("${name}"))`;
const cell = (name: string, column: string) => `${rowOf(name)} [data-label="${column}"]`;

export function overview(scene: Scene) {
  it('pauses and resumes a subscription, which loses nothing and spends no attempt', async () => {
    const { engine, dispatch, named } = scene.world;
    const { button, shows, search } = await scene.open('');
    await button('Pause SendReceipt').click();
    await shows('pausing since', rowOf('SendReceipt'));
    // A busy subscriber takes a few seconds to notice a pause.
    await engine.advance(MINUTE);
    await dispatch(Place, { id: 'held' });
    await engine.advance(10 * MINUTE);
    await shows(/paused since .*, holding 1 /, rowOf('SendReceipt'));
    await shows(/^0$/, cell('SendReceipt', 'Overdue'));
    expect(outside.mailed).not.toContain('held');

    await button('Resume SendReceipt').click();
    await button('Pause SendReceipt').waitFor();
    await sweep({ ...engine.runtime, graceMs: GRACE_MS }, 'fulfillment', [named('SendReceipt')], Infinity);
    await engine.advance(MINUTE);
    await search('held');
    await shows('SendReceipt done Audit done');
  });

  it('tells waiting, blocked and overdue apart, and marks a count that was cut short', async () => {
    await scene.world.addRows('Audit', 3, 'pending');
    await scene.world.addRows('Audit', 10_000, 'dead');
    const { shows, link, textOf } = await scene.open('');
    const counts = (name: string) =>
      Promise.all(['Waiting', 'Blocked', 'Overdue'].map((column) => textOf(cell(name, column))));
    await shows('8,000+', cell('Audit', 'Dead'));
    expect(await Promise.all(['Remind', 'BookCarrier', 'Audit'].map(counts))).toEqual([
      ['12', '0', '0'],
      ['0', '2', '0'],
      ['0', '0', '3'],
    ]);
    await link('an event that is dead').click();
    await shows(/blocks 2 .*No carrier serves the postcode of order-2/);
  });
}
