// What an action on runs covers, and what is said of it afterwards. Each test has a small app of its own.
import { expect, it, onTestFinished } from 'vitest';
import { seatsWorld } from '../../console/seats-app.js';
import type { World } from '../../console/worlds.js';
import { consoleOf } from '../visit.js';
import type { Scene } from './scene.js';

export function runActions(scene: Pick<Scene, 'open'>) {
  async function open(world: World, address: string) {
    const server = await consoleOf(world);
    onTestFinished(() => server.stop());
    return scene.open(address, server.url);
  }

  it('does not act on all that fit a filter while its fields show another one', async () => {
    const { page, button, shows } = await open(await seatsWorld('fine', 'bug'), '#/runs?workflow=Checkout');
    const [all, before] = [page.getByLabel('All that fit the filter'), page.getByLabel('Started before')];
    const isLocked = () => expect.poll(() => button('Terminate').getAttribute('aria-disabled'));
    await all.check();
    await before.fill('2001-01-01T09:00');
    await isLocked().toBe('true');
    await shows('All that fit the filter, once you press Show');
    await before.fill('');
    await isLocked().toBe('false');
    // A field with half a time in it has no value.
    await before.pressSequentially('01');
    await isLocked().toBe('true');
    await before.fill('2999-01-01T09:00');
    await button('Show').click();
    await all.check();
    await button('Terminate').click();
    await shows('Terminate 2 runs?', 'dialog');
  });

  it('says how an action ended, though the filter has changed meanwhile', async () => {
    const { page, button, shows } = await open(await seatsWorld('fine'), '#/runs?workflow=Checkout');
    await page.route('**/api/runs/begin*', async (route) => {
      await page.getByLabel('Status').selectOption('terminated');
      await page.getByText('No such runs').waitFor();
      await route.continue();
    });
    await page.getByLabel('All that fit the filter').check();
    await button('Terminate').click();
    await button('Terminate the run').click();
    await shows(/Terminated 1 run.*Checkout fine terminated/);
  });

  it("says on a run's page that a redrive has failed again", async () => {
    const world = await seatsWorld('bug');
    const { button, shows, textOf } = await open(world, '#/run/Checkout/bug');
    await button('Redrive').click();
    await shows('It has been sent again');
    expect(await textOf('main')).not.toContain('failed again');
    await world.pass();
    await shows(/You redrove it, and it failed again\. Redrive Discard/);
  });
}
