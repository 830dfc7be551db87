import { aggregate, command, correlate, defineModule, event, subscription, workflow } from 'eventspine';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { assembleApp } from '../../../lib/model/app.js';
import { DAY, MINUTE } from '../../../lib/model/duration.js';
import { planOf } from '../../../lib/runtime/sweep/plan.js';
import { call } from '../../../lib/testing/calls.js';
import { startVirtual } from '../../support/virtual.js';

const data = z.object({ id: z.string() });
const [Opened, Paid, Imported] = ['shop.v1.Opened', 'shop.v1.Paid', 'out.v1.Later'].map((name) => event(name, data));
const Known = event('out.v1.Known', data);
const Pay = command('Pay', {
  upserts: aggregate('Order', z.object({})),
  input: data,
  id: ({ input }) => input.id,
  emits: [Opened, Paid],
  handle({ input, emit }) {
    emit(Paid, input);
    return {};
  },
});
const shopWith = (parts) => defineModule('shop', { commands: [Pay], ...parts });

async function start(before, outside = []) {
  const app = startVirtual(shopWith(before), outside);
  const pass = async (minutes: number) => {
    for (let left = minutes; left > 0; left--) {
      await app.drain();
      await app.sweepAt(app.elapsed() + MINUTE);
    }
    await app.drain();
  };
  await pass(10);
  return {
    ...app,
    pass,
    pay: (id: string) => app.run(call(app.runtime, Pay, { id }, { correlationId: 'c' })),
    deployPublisher(parts, imports = outside) {
      app.runtime.app = assembleApp('app', [shopWith(parts)], imports);
    },
    deploySubscribers() {
      for (const subscriber of app.runtime.app.subscribers) {
        const deployed = app.world.deployed.find(({ name }) => name === subscriber.name);
        if (deployed) Object.assign(deployed, planOf(subscriber), { subscriber });
        else app.world.deploy(subscriber);
      }
    },
  };
}

const listen = (on, seen = []) => ({
  subscriptions: [subscription('Listen', { on, handle: ({ event }) => void seen.push(event.id) })],
});
const flowOf = (options) => ({ workflows: [workflow('Flow', { id: ({ event }) => event.id, run() {}, ...options })] });
const awaitsPaid = { awaits: [correlate(Paid, ({ event }) => event.id)] };

it.each([
  ['a subscription', {}, listen(Paid)],
  ['a type to a subscription', listen(Opened), listen([Opened, Paid])],
  ['a workflow', {}, flowOf({ on: Paid })],
  ['an awaited event', flowOf({ on: Opened }), flowOf({ on: Opened, ...awaitsPaid })],
])(
  'a deploy that adds %s delivers what the new publisher emitted first, and nothing older',
  async (_, before, after) => {
    const app = await start(before);
    await app.pay('before');
    await app.pass(1);
    app.deployPublisher(after);
    await app.pay('early');
    await app.pass(25);
    await app.pay('late');
    await app.pass(1);
    app.deploySubscribers();
    await app.pay('after');
    await app.pass(90);
    const [{ ref }] = app.world.deployed;
    const rows = app.world.log
      .filter(({ type }) => type === Paid.name)
      .map(({ id }) => app.store.rowAt({ ...ref, eventId: id }));
    expect(rows.map((row) => row && `${row.status} ${row.attempts}`)).toEqual([
      undefined,
      'done 1',
      'done 1',
      'done 1',
    ]);
  },
);

it('says so if there is no time to find where the deploy began', async () => {
  const app = await start({});
  app.deployPublisher(listen(Paid));
  await app.pay('early');
  await app.pass(1);
  app.deploySubscribers();
  app.faults.listEventIds = (forward) => app.sleep(MINUTE).then(forward);
  await app.sweepAt(app.elapsed() + MINUTE);
  expect(app.logs).toContainEqual(
    expect.objectContaining({ level: 'error', message: expect.stringContaining('eventspine backfill Listen') }),
  );
});

it('recovers what a prefix lost of a type that the app learns of later, from when it had the prefix', async () => {
  const seen = [];
  const app = await start(listen(Known, seen), [Known]);
  await app.publish(Imported, { id: 'before the prefix' });
  await app.pass(10);
  app.deployPublisher(listen('out.*', seen));
  app.deploySubscribers();
  await app.pass(1);
  await app.publish(Imported, { id: 'lost' });
  await app.sweepAt(3 * DAY);
  app.deployPublisher(listen('out.*', seen), [Known, Imported]);
  app.deploySubscribers();
  await app.pass(2);
  expect(seen).toEqual(['lost']);
});
