// Runs one program on the engine, one delivery at a time. Nothing fails, but the seed decides how late each message is
// and which process gets it.
import { discard, redrive } from '../../lib/operator/repair.js';
import { deliverBatch } from '../../lib/runtime/delivery/deliver-batch.js';
import { sendWaiting } from '../../lib/runtime/sweep/resend.js';
import { wakeLines } from '../../lib/runtime/sweep/wake-lines.js';
import { runAccess } from '../../lib/runtime/workflows/run-access.js';
import { call } from '../../lib/testing/calls.js';
import { inspectorOf } from '../../lib/testing/inspector.js';
import { SeededRandom } from '../../lib/testing/memory/seeded-random.js';
import { MemoryStore } from '../../lib/testing/memory/store.js';
import { RETENTION_MS, World } from '../../lib/testing/memory/world.js';
import { app, Flow, Send, subjects } from './app.js';
import type { Case } from './generate.js';
import { judge } from './oracle.js';
import type { PlainRun } from './plain-run.js';
import { Recorder } from './recorder.js';
import type { Happening } from './timeline.js';

const START = Date.parse('2030-01-01T00:00:00Z');
/** Longer than any sleep, retry or delay of a message, and than an `each` takes to notice a discard. */
const QUIET_MS = 12 * 60_000;
const MAX_DELIVERIES = 5000;

/** Throws unless the engine and the oracle agree. */
export async function checkWithoutFaults(seed: number, given: Case, ignored = ['meta']): Promise<PlainRun> {
  const [id, timeline] = ['r', [] as Happening[]];
  subjects.set(id, { program: given.program, ignored, timeline, tries: new Map() });
  const driver = new Driver(id, given, new SeededRandom(`order ${seed}`));
  await driver.runToEnd();
  return judge(id, given.program, timeline, { hasFaults: false, ignored });
}

class Driver {
  private time = START;
  private readonly clock;
  private readonly store = new MemoryStore(() => this.time);
  private readonly world = new World(app, this.store, () => this.time);
  private readonly recorder = new Recorder(() => this.time);
  private readonly deployed;
  /** Without `memory`, a runtime replays from the top after every commit. */
  private readonly runtimes;
  private readonly delays: number[];
  private readonly stops: Case['stops'];
  /** What is to be done at a time of its own, other than the deliveries in the queue. */
  private readonly planned: { at: number; work: () => Promise<unknown> }[] = [];
  private isLineSweepPlanned = false;
  private relayed = 0;
  private deliveries = 0;

  constructor(
    private readonly id: string,
    private readonly given: Case,
    private readonly chance: SeededRandom,
  ) {
    const { store, world } = this;
    const [now, newId] = [() => this.time, (at: number) => chance.idAt(at)];
    this.clock = { slackMs: 0, now, newId, after: () => () => {}, random: chance.random };
    world.finishMarks();
    this.deployed = app.subscribers.map((one) => world.deploy(one)).find(({ startsOn }) => startsOn);
    const runtime = { app, store, clock: this.clock, telemetry: { log() {}, metric() {} }, retentionMs: RETENTION_MS };
    const memories = chance.pick([[undefined], [new Map()], [new Map(), new Map()]]);
    this.runtimes = memories.map((memory) => ({ ...runtime, memory }));
    this.delays = chance.pick([[0], [0, 5, 50], [0, 20, 500, 3000], [0, 0, 100, 15_000, 100_000]]);
    this.stops = [...given.stops];
    store.observers.push(this.recorder, { row: (ref, row) => this.planSweep(ref, row) });
    for (const [number, { type, at }] of [...given.letters, { type: 'Started', at: given.startAt }].entries()) {
      const work = () => call(runtime, Send, { run: id, number, type }, { correlationId: 'oracle' });
      this.planned.push({ at: START + at * 1000, work });
    }
  }

  async runToEnd(): Promise<void> {
    const { recorder, id, stops, world } = this;
    const inspector = inspectorOf(world);
    const { dead } = recorder.of(id);
    const rest = async (then: () => Promise<unknown>): Promise<void> => {
      await recorder.rest(inspector, id, false);
      await then();
      await this.settle();
    };
    await this.settle();
    while (stops.length > 0) await rest(() => this.stop());
    if (dead.size > 0 && this.given.discards) await rest(() => this.discardDeadWork());
    const options = { subscription: Flow.name, ids: 'all', perSecond: Infinity };
    if (dead.size > 0) await rest(() => redrive(world.runningApp(this.clock), options));
    await recorder.rest(inspector, id, true);
  }

  private async stop(): Promise<void> {
    const { how } = this.stops.shift();
    await runAccess(this.runtimes[0])[how](Flow, this.id);
    this.recorder.of(this.id).timeline.push({ kind: 'stopped', how });
  }

  private async discardDeadWork(): Promise<void> {
    const { dead, timeline } = this.recorder.of(this.id);
    for (const eventId of [...dead.keys()]) {
      const { kind, name, item } = this.recorder.sent.get(eventId).data;
      if (kind !== 'call' && kind !== 'item') continue;
      await discard(this.world.runningApp(this.clock), { subscription: Flow.name, ids: [eventId] }).catch((error) => {
        if (error.code !== 'not_discardable') throw error;
        timeline.push({ kind: 'not discardable', name, item });
      });
    }
  }

  /** A row that waits for a time of its own is sent by the sweep, which also wakes the head of each line. */
  private planSweep(ref, row): void {
    if (row.status !== 'pending' || row.sends !== 0) return;
    const sweep = {
      runtime: { ...this.runtimes[0], graceMs: 0, lookAheadMs: 0 },
      target: this.deployed,
      deadline: Infinity,
    };
    const work = async () =>
      this.store.rowAt(ref) === row && sendWaiting(sweep, [{ eventId: ref.eventId, due: this.time }]);
    this.planned.push({ at: row.due, work });
    if (row.line === undefined || this.isLineSweepPlanned) return;
    const sweepLines = async () => {
      await wakeLines(sweep);
      this.isLineSweepPlanned = (await this.store.listLines(this.deployed.ref)).length > 0;
      if (this.isLineSweepPlanned) this.planned.push({ at: this.time + 60_000, work: sweepLines });
    };
    this.isLineSweepPlanned = true;
    this.planned.push({ at: this.time + 60_000, work: sweepLines });
  }

  private async settle(): Promise<void> {
    const { world, chance, planned } = this;
    const { queue, subscriber } = this.deployed;
    const recorded = this.recorder.of(this.id);
    for (let [length, movedAt] = [-1, this.time]; ; ) {
      if (recorded.commits >= (this.stops[0]?.after ?? Infinity)) await this.stop();
      for (const event of world.log.slice(this.relayed))
        if (world.targetsOf(event).includes(this.deployed)) queue.add(event.envelope, chance.pick(this.delays));
      this.relayed = world.log.length;
      if (recorded.timeline.length !== length) [length, movedAt] = [recorded.timeline.length, this.time];
      planned.sort((a, b) => a.at - b.at);
      const next = Math.min(planned[0]?.at ?? Infinity, queue.nextVisibleAt());
      if (next > movedAt + QUIET_MS) return;
      if (++this.deliveries > MAX_DELIVERIES) throw new Error('The run never comes to rest.');
      this.time = Math.max(this.time, next);
      if (planned[0]?.at <= this.time) await planned.shift().work();
      else {
        const batch = queue.receive([chance.pick(queue.visible())]);
        const consumer = { runtime: chance.pick(this.runtimes), subscriber, inbox: queue };
        queue.acknowledge(batch, await deliverBatch(consumer, batch, this.time + 30_000));
      }
    }
  }
}
