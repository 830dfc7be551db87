import { clearTimeout, setTimeout } from 'node:timers';
import type { App } from '../model/app.js';
import { ticker } from '../model/cron.js';
import { SECOND } from '../model/duration.js';
import { deliverBatch } from '../runtime/delivery/deliver-batch.js';
import type { DeliveryRuntime } from '../runtime/delivery/delivery.js';
import type { Clock, Runtime } from '../runtime/ports.js';
import { relay } from '../runtime/relay/relay.js';
import { type DeliveryRef, type DeliveryRow, subjectOf } from '../runtime/support/records.js';
import { GRACE_MS } from '../runtime/sweep/plan.js';
import type { SweepRuntime } from '../runtime/sweep/ports.js';
import { sendWaiting } from '../runtime/sweep/resend.js';
import { sweep } from '../runtime/sweep/sweep.js';
import { TimeHeap } from './memory/heap.js';
import { SeededRandom } from './memory/seeded-random.js';
import { MemoryStore } from './memory/store.js';
import { type Deployed, RETENTION_MS, World } from './memory/world.js';

const INVOCATION_MS = 30 * SECOND;

/** Moves a world with no faults, one message at a time, and only when it is told to. */
export class Engine {
  readonly world: World;
  readonly runtime: DeliveryRuntime;
  private relayed = 0;
  /** The rows that wait for the sweep. Looking for them in the store at each step would take time by their square. */
  private readonly waiting = new TimeHeap<{ ref: DeliveryRef; row: DeliveryRow }>(
    ({ ref, row }) => this.world.store.rowAt(ref) === row,
  );
  private readonly schedules: { readonly deployed: Deployed; readonly next: (after: number) => number; tick: number }[];
  private moving: Promise<unknown> = Promise.resolve();

  constructor(
    app: App,
    private time: number,
    { largeEvents, ...outside }: Pick<Runtime, 'secrets' | 'use'> & { readonly largeEvents?: boolean | undefined },
  ) {
    const chance = new SeededRandom(0);
    const clock: Clock = {
      slackMs: 0,
      now: () => this.time,
      // A handler may await real work, so its time limit and the pauses between conflicts are real.
      after(ms, call) {
        const timer = setTimeout(call, ms);
        return () => clearTimeout(timer);
      },
      // No jitter, so that a test knows when a retry is due.
      random: () => 0,
      newId: (at) => chance.idAt(at),
    };
    const store = new MemoryStore(clock.now);
    this.world = new World(app, store, clock.now);
    this.world.finishMarks();
    for (const subscriber of app.subscribers) this.world.deploy(subscriber);
    store.observers.push({
      row: (ref, row) =>
        row.status === 'pending' && row.sends === 0 && !row.behind && this.waiting.add(row.due, { ref, row }),
    });
    this.schedules = this.world.deployed.flatMap((deployed) => {
      const next = deployed.timetable && ticker(deployed.timetable);
      return next ? [{ deployed, next, tick: next(time) }] : [];
    });
    const payloads = largeEvents ? this.world.payloads : undefined;
    this.runtime = {
      app,
      store,
      clock,
      payloads,
      ...outside,
      telemetry: { log() {}, metric() {} },
      retentionMs: RETENTION_MS,
      memory: new Map(),
    };
  }

  /** Does all that is due now, and all that follows from it. */
  settle(): Promise<void> {
    return this.advance(0);
  }

  /** Stops at each moment on the way at which something is due. Calls take turns, so none returns with work in flight. */
  advance(ms: number): Promise<void> {
    const moved = this.moving.then(async () => {
      const until = this.time + ms;
      await this.drain();
      while (this.time < until) {
        this.time = Math.min(until, this.nextMoment());
        await this.drain();
      }
    });
    this.moving = moved.catch(() => undefined);
    return moved;
  }

  private nextMoment(): number {
    const ticks = this.schedules.map(({ tick }) => tick);
    return Math.min(
      this.waiting.nextTime(),
      ...ticks,
      ...this.world.deployed.map(({ queue }) => queue.nextVisibleAt()),
    );
  }

  /** Nothing is lost here, so the sweep only has to send the ticks and the waiting rows that are due. */
  private async sweep(): Promise<void> {
    const runtime: SweepRuntime = { ...this.runtime, store: this.world.store, graceMs: GRACE_MS, lookAheadMs: 0 };
    for (const schedule of this.schedules.filter(({ tick }) => tick <= this.time)) {
      schedule.tick = schedule.next(this.time);
      await sweep(runtime, schedule.deployed.ref.module, [schedule.deployed], Infinity);
    }
    for (const { ref } of this.waiting.takeUntil(this.time)) {
      const target = this.world.deployed.find((deployed) => subjectOf(deployed.ref) === subjectOf(ref)) as Deployed;
      await sendWaiting({ runtime, target, deadline: Infinity }, [{ eventId: ref.eventId, due: this.time }]);
    }
  }

  private async drain(): Promise<void> {
    const { world, runtime } = this;
    for (let moved = true; moved; ) {
      const records = world.log.slice(this.relayed).map(({ id, envelope }) => ({ sequence: id, envelope }));
      this.relayed = world.log.length;
      moved = records.length > 0;
      await relay({ bus: world, telemetry: runtime.telemetry }, records);
      await this.sweep();
      for (const { subscriber, queue } of world.deployed) {
        for (const held of queue.visible()) {
          moved = true;
          const batch = queue.receive([held]);
          queue.acknowledge(
            batch,
            await deliverBatch({ runtime, subscriber, inbox: queue }, batch, this.time + INVOCATION_MS),
          );
        }
      }
    }
  }
}
