import { expect, it } from 'vitest';
import { timeOf } from '../../../lib/runtime/events/event-ids.js';
import { Place } from '../../console/busy-app.js';
import { MARKUP, ODD_ID } from '../../console/worlds.js';
import type { Scene } from './scene.js';

export function finding(scene: Scene) {
  it("leads from an old order's id to its state, timers, history and outcomes", async () => {
    const { search, shows, link, texts, page } = await scene.open('');
    await search('order-10');
    await link('ordering/Order/order-10').click();
    await shows(/^Order order-10 .*"status": "paid".*Remind is set to.*OrderPaid.*BookCarrier done.*OrderPlaced/);
    await shows(/SendReceipt dead.*answered 503 for order-10.*Audit Before this subscription/);

    await search('order-3');
    await shows('Order order-3 ');
    await link('Older').click();
    await texts('.history strong').toEqual(
      ['Amended', 'Amended', 'Paid', 'Placed'].map((name) => `ordering.v1.Order${name}`),
    );
    await link('ordering.v1.OrderPlaced').click();
    await shows(/^Trace.*SendReceipt done.*Audit Before this subscription/);
    await page.goBack();
    await shows('Order order-3 ');
  });

  it('finds an event by its id or its correlation id, and says so when nothing has the id', async () => {
    const { search, shows, button, page } = await scene.open('');
    await search(` ${scene.world.firstEventOf('Order/order-8').toUpperCase()}`);
    await shows(/^Trace.*Order\/order-8 /);
    await page.locator('summary').first().click();
    const { correlationId } = JSON.parse(await page.locator('pre').first().innerText());
    await search('no such thing');
    await shows('Nothing found');
    await search(correlationId);
    await shows(/^Trace.*Order\/order-8 /);

    // The caller chose this one, so it tells no time, and is found by reading back 2,000 events at a time.
    await search('ticket-4711');
    await button('Search older events').click();
    await shows(/^Trace.*Order\/order-9 /);
  });

  it('finds an id with spaces, a percent sign or markup in it, and shows it as text', async () => {
    const { search, shows, showsAsText, link, page } = await scene.open('');
    await search(ODD_ID);
    await shows(`Order ${ODD_ID} An aggregate of ordering, at version 1`);
    await page.reload();
    await link('ordering.v1.OrderPlaced').click();
    await link(`Order/${ODD_ID}`).click();
    await shows(`Order ${ODD_ID} An aggregate`);
    await search(MARKUP);
    await showsAsText(`is not valid ${MARKUP}`);
    await link(`ordering/Order/${MARKUP}`).click();
    await showsAsText(`Order ${MARKUP} An aggregate`);
    await link('Events').click();
    await showsAsText(`Order/${MARKUP}`);
  });

  it("shows a run's steps, wait, mailbox and undos, and cancels it once that is confirmed", async () => {
    const { search, shows, link, button, page, seriousFindings } = await scene.open('');
    await search('order-5');
    await link('Return order-5').click();
    await shows(/freeze step done.*cool off sleep done 1 min.*parcel waitFor open/, '.timeline');
    await shows(
      /Waits for waitFor "parcel" \(ordering.v1.ParcelArrived, until.*Mailbox ordering.v1.ReturnInspected.*1 undo/,
    );
    await button('Cancel run').click();
    expect(await seriousFindings()).toEqual([]);
    await page.keyboard.press('Enter');
    await expect.poll(() => page.locator('dialog').count()).toBe(0);
    await button('Cancel run').click();
    await button('Cancel the run').click();
    await shows('undoing', '.heading');
    await scene.world.engine.advance(1000);
    await shows(/cancelled.*thaw step in an undo done/);
    expect(await button('Cancel run').count()).toBe(0);
  });

  it('pages events back to the first, by type and time', async () => {
    const { page, link, button, texts, shows } = await scene.open('#/events');
    const subjects = (from: number, count: number) =>
      Array.from({ length: count }, (_, at) => `Order/order-${from - at}`);
    await page.getByLabel('Type').selectOption('ordering.v1.OrderPaid');
    await texts('td .quiet').toEqual(subjects(2499, 50));
    await link('Older').click();
    await texts('td .quiet').toEqual(subjects(2449, 50));

    const time = new Date(timeOf(scene.world.firstEventOf('Order/order-70')) + 2000);
    await page
      .getByLabel('Before')
      .fill(time.toLocaleString('sv', { timeZone: 'Europe/Berlin' }).replace(' ', 'T').replace(/:00$/, ''));
    await button('Show').click();
    await texts('td .quiet').toEqual(subjects(70, 50));
    await link('Older').click();
    await texts('td .quiet').toEqual(subjects(20, 21));
    await shows('There are no older events');
    expect(await (await fetch(`${scene.server.url}api/events`)).json()).toHaveLength(50);
  });

  it('keeps a scrolled list of events where it is when new ones come', async () => {
    const { page, shows, button, textOf } = await scene.open('#/events');
    await shows('Older');
    await page.evaluate(() => scrollTo(0, 700));
    const rows = await textOf('tbody');
    await scene.world.engine.advance(1000);
    await scene.world.dispatch(Place, { id: 'newest' });
    await shows('Show newer events');
    expect([await page.evaluate(() => scrollY), await textOf('tbody')]).toEqual([700, rows]);
    await button('Show newer events').click();
    await shows('Order/newest', 'tbody tr:first-child');
  });
}
