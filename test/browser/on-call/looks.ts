import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { consoleOf } from '../visit.js';
import type { Scene } from './scene.js';

/** Each with its address, a text that shows it has loaded, and the requests that a refresh repeats. */
function viewsIn({ world }: Scene): [string, string, string, string[]][] {
  return [
    ['overview', '#/overview', 'SendReceipt', ['overview']],
    ['events', '#/events', 'Older', ['events/page']],
    ['runs', '#/runs', 'Return order-5', ['runs']],
    ['dead', '#/dead', '1–50 of 300', ['dead/changes', 'dead/letters', 'repairs']],
    ['search', '#/search/order-5', 'Return order-5', []],
    ['aggregate', '#/aggregate/ordering%2FOrder%2Forder-5', 'OrderPlaced', ['aggregate', 'history']],
    ['run', '#/run/Return/order-5', 'Mailbox', ['run']],
    ['trace', `#/trace/${world.firstEventOf('Order/order-5')}`, 'answered 503', ['trace']],
    ['commands', '#/commands', 'POST /ordering/Place', ['commands']],
  ];
}

const MORE_PICTURES = [
  ['run-step', '#/run/Checkout/bug', 'jammed'],
  ['run-retrying', '#/run/Checkout/500', 'answered 500'],
  ['run-family', '#/run/Checkout/family', 'Children'],
  ['runs-many', '#/runs', 'seat_taken'],
  ['overview-runs', '#/overview', 'Deliver'],
  ['aggregate-failed', '#/aggregate/box%2FOrder%2Ftaken', 'seat_taken'],
  ['commands-null', '#/commands/box/Place', 'null'],
];

export function looks(scene: Scene) {
  const screens = [
    [1280, 'light'],
    [390, 'dark'],
    ...(process.env.SCREENSHOTS
      ? [
          [1280, 'dark'],
          [390, 'light'],
        ]
      : []),
  ];
  it.each(screens)(
    'fits a screen of %i px in %s colours, with no serious finding from axe',
    async (width, colorScheme) => {
      const { page, go, shows, seriousFindings } = await scene.open('');
      await page.setViewportSize({ width, height: 800 });
      await page.emulateMedia({ colorScheme });
      const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
      expect(Number(/\d+/.exec(background)) < 128).toBe(colorScheme === 'dark');
      for (const [name, address, text] of viewsIn(scene)) {
        await go(address);
        await shows(text);
        if (process.env.SCREENSHOTS)
          await page.screenshot({
            path: join(process.env.SCREENSHOTS, `${name}-${width}-${colorScheme}.png`),
            fullPage: name === 'overview',
          });
        expect.soft(await page.evaluate(() => document.documentElement.scrollWidth), name).toBeLessThanOrEqual(width);
        expect.soft(await seriousFindings(), name).toEqual([]);
      }
    },
  );

  it.each(screens)('fits runs that are in trouble on a screen of %i px in %s colours', async (width, colorScheme) => {
    const { page, go, shows, seriousFindings } = await scene.open('', scene.seats.server.url);
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    const views = [
      ['run-stuck', '#/run/Checkout/unreleased', 'is stuck'],
      ...(process.env.SCREENSHOTS ? MORE_PICTURES : []),
    ];
    for (const [name, address, text] of views) {
      await go(address);
      await shows(text);
      if (process.env.SCREENSHOTS)
        await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${width}-${colorScheme}.png`) });
      expect.soft(await page.evaluate(() => document.documentElement.scrollWidth), name).toBeLessThanOrEqual(width);
      if (name === 'run-stuck') expect.soft(await seriousFindings(), name).toEqual([]);
    }
  });

  it('repeats only the requests whose cost is bounded', async () => {
    const { page, go, textOf, refresh } = await scene.open('');
    await page.addInitScript(() => {
      window.setInterval = () => 0;
      const { fetch } = window;
      window.asked = new Set();
      window.fetch = (address, init) => window.asked.add(/api\/([^?]*)/.exec(address)[1]) && fetch(address, init);
    });
    await page.reload();
    for (const [name, address, text, repeated] of viewsIn(scene)) {
      await go(address);
      await expect.poll(() => textOf('main')).toMatch(text);
      await page.evaluate(() => window.asked.clear());
      await expect
        .poll(() => refresh().then(() => page.evaluate(() => [...window.asked].sort())), { message: name })
        .toEqual(repeated);
    }
  });

  it('hides and refuses every action when it is read-only', async () => {
    const server = await consoleOf(scene.world, { readOnly: true });
    onTestFinished(() => server.stop());
    const { page, go, shows, texts } = await scene.open('', server.url);
    await texts('.top nav a').toEqual(['Overview', 'Events', 'Runs', 'Dead letters']);
    const controls = new Set();
    for (const [, address, text] of viewsIn(scene).slice(0, -1)) {
      await go(address);
      await shows(text);
      for (const one of await page.locator('main button').allTextContents()) controls.add(one);
      expect(await page.getByRole('checkbox', { name: 'Select' }).count()).toBe(0);
    }
    expect([...controls]).toEqual(['Show', 'Reload list', 'First', 'Previous', 'Next', 'Last']);
    for (const path of [
      'pause',
      'resume',
      'repairs',
      'repairs/stop',
      'runs/choose',
      'runs/begin',
      'run/skip',
      'dead/tidy',
      'redrive',
      'discard',
      'send',
    ]) {
      expect((await fetch(`${server.url}api/${path}`, { method: 'POST' })).status, path).toBe(403);
    }
  });
}
