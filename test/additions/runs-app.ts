// The app that wrote runs-format-1.json and runs-format-2.json.
import { randomUUID } from 'node:crypto';
import { aggregate, command, correlate, defineApp, defineModule, event, reject, workflow } from 'eventspine';
import * as z from 'zod';
import { systemClock } from '../../lib/aws/system-clock.js';
import { HOUR, SECOND } from '../../lib/model/duration.js';
import { deliverBatch } from '../../lib/runtime/delivery/deliver-batch.js';
import { writesOf } from '../../lib/runtime/support/records.js';
import { MemoryStore } from '../../lib/testing/memory/store.js';
import { RETENTION_MS, World } from '../../lib/testing/memory/world.js';

/** What the calls and the items have done outside, in order. */
export const effects: string[] = [];
/** The effects that fail, and the runs whose code throws. */
export const broken = new Set<string>();

function act(effect: string) {
  if (broken.has(effect)) throw new Error(`"${effect}" has failed.`);
  effects.push(effect);
  return effect;
}

const Data = z.object({ id: z.string(), text: z.string().optional() });
const Started = event('kept.v1.Started', Data);
const Replied = event('kept.v1.Replied', Data);
export const Mark = aggregate('Mark', z.object({}));
const Item = aggregate('Item', z.object({ of: z.string() }), { lists: { all: { by: ({ state }) => state.of } } });
const Sender = aggregate('Sender', z.object({}));

const Put = command('Put', { creates: Mark, input: Data, id: ({ input }) => input.id, handle: () => ({}) });
export const Add = command('Add', {
  creates: Item,
  input: z.object({ id: z.string(), of: z.string() }),
  id: ({ input }) => input.id,
  handle: ({ input: { of } }) => ({ of }),
});
const sending = (name: string, contract: typeof Started | typeof Replied) =>
  command(name, {
    creates: Sender,
    input: Data,
    emits: [contract],
    handle({ input, emit }) {
      emit(contract, input);
      return {};
    },
  });
export const [Start, Reply] = [sending('Start', Started), sending('Reply', Replied)];

export const Flow = workflow('Flow', {
  on: Started,
  id: ({ event }) => event.id,
  retry: { maxAttempts: 2 },
  awaits: [correlate(Replied, ({ event }) => event.id)],
  async run({ id, event, step, call, sleep, waitFor, each, undo }) {
    const outside = (name: string) => call(name, () => act(`${id}: ${name}`));
    // A second commit of this step would be refused, and fail the run.
    await step('first', Put, { id });
    if (id.startsWith('mailbox')) {
      await waitFor('go', Replied, { where: ({ event }) => event.text === 'go' });
      const texts = [];
      while (texts.at(-1) !== 'last') texts.push((await waitFor(`reply ${texts.length}`, Replied)).event.text);
      return { texts, start: event.text?.length ?? 0 };
    }
    if (id.startsWith('each')) {
      const options = id === 'each continuing' ? { onFailure: 'continue' as const } : undefined;
      return each('all', Item, { list: 'all', by: id }, ({ item }) => void act(item.id), options);
    }
    if (id === 'late') {
      const loser = outside('slow').then(() => outside('never'));
      return Promise.race([loser, step('quick', Put, { id: 'quick' }).then(() => 'quick')]);
    }
    undo(() => outside('release'));
    const charge = async () => {
      await outside('charge');
      undo(() => outside('refund'));
    };
    await Promise.all([charge(), id === 'dropping' && outside('never')]);
    if (broken.has(id)) throw new TypeError('The code has a bug.');
    if (id === 'undoing') throw reject('no', 'It is refused.');
    await sleep('rest', '1s');
    return outside('ship');
  },
});

export const kept = defineModule('kept', { commands: [Put, Add, Start, Reply], workflows: [Flow] });
const app = defineApp('kept', { modules: [kept] });

/** The app on a real store, with a queue in memory that begins with the messages `held`. */
export function runningOn(real, now: number, held = []) {
  const clock = { ...systemClock, slackMs: 0, now: () => now };
  const world = new World(app, new MemoryStore(clock.now), clock.now);
  const { subscriber, queue } = world.deploy(app.subscribers.find(({ name }) => name === 'Flow'));
  for (const message of held) queue.put({ ...message });
  // The queue numbers its messages from 1, and a row may name a message of an earlier queue.
  const put = queue.put.bind(queue);
  queue.put = (message) => put({ ...message, id: randomUUID() });
  const store = {
    ...real,
    async commit(transaction) {
      const reply = await real.commit(transaction);
      if (reply.kind === 'committed') await world.publish(writesOf(transaction, 'event'));
      return reply;
    },
  };
  const runtime = { app, store, clock, telemetry: { log() {}, metric() {} }, retentionMs: RETENTION_MS };
  return {
    runtime,
    queue,
    operated: { ...world.runningApp(clock), store },
    /** Delivers the messages whose data fits, and those that follow from them, for so long. */
    async deliver(fits: (data) => boolean = () => true, forMs = HOUR) {
      for (const until = now + forMs; now <= until; ) {
        const next = queue.visible().find(({ body }) => fits(JSON.parse(body).data));
        if (!next) {
          now += SECOND;
          continue;
        }
        const batch = queue.receive([next]);
        queue.acknowledge(batch, await deliverBatch({ runtime, subscriber, inbox: queue }, batch, now + 30 * SECOND));
      }
    },
  };
}
