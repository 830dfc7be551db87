// Runs several programs side by side in the simulator, under its faults and with cancels, terminates and deploys.
import type { SimulationReport } from 'eventspine/testing';
import { runAccess } from '../../lib/runtime/workflows/run-access.js';
import { SeededRandom } from '../../lib/testing/memory/seeded-random.js';
import { MemoryStore } from '../../lib/testing/memory/store.js';
import { RETENTION_MS } from '../../lib/testing/memory/world.js';
import { type Fault, Faults } from '../../lib/testing/simulation/faults.js';
import { simulateOn } from '../../lib/testing/simulation/simulate.js';
import { app, Flow, Send, subjects } from './app.js';
import { type Case, generate } from './generate.js';
import { judge } from './oracle.js';
import type { PlainRun } from './plain-run.js';
import { Recorder } from './recorder.js';

/** They share the simulator's sweeps, which would otherwise take most of the time. */
export const PROGRAMS_AT_ONCE = 5;
const IGNORED = ['meta'];

/** Throws unless the engine and the oracle agree on the programs of this seed and the next ones. */
export async function checkWithFaults(
  seed: number,
  given: Case[] = Array.from({ length: PROGRAMS_AT_ONCE }, (_, at) => generate(seed + at)),
): Promise<{ report: SimulationReport; runs: PlainRun[] }> {
  const cases = new Map(given.map((one, at) => [`r${seed + at}`, one]));
  subjects.clear();
  for (const [id, { program }] of cases)
    subjects.set(id, { program, ignored: IGNORED, timeline: [], tries: new Map() });
  const chance = new SeededRandom(`faults ${seed}`);
  const picked = new Faults(chance, true);
  // Runs that have expired leave nothing to compare.
  const faults = (Object.keys(picked.counts) as Fault[]).filter(
    (kind) => picked.has(kind) && kind !== 'late_ttl_delete',
  );
  const warm: WarmProcess[] = [];
  const runs: PlainRun[] = [];
  let recorder: Recorder;
  let operator: ReturnType<typeof runAccess>;

  const makeStore = (now: () => number): MemoryStore => {
    const store = new MemoryStore(now);
    recorder = new Recorder(now);
    store.observers.push(recorder);
    const clock = { now, newId: (at: number) => chance.idAt(at, ['3']), random: chance.random, after: (_, go) => go() };
    operator = runAccess({ app, store, clock, retentionMs: RETENTION_MS });
    return store;
  };
  const report = await simulateOn({ makeStore, faults }, withWarmProcesses(warm, chance), {
    seed,
    async workload({ dispatch, wait }) {
      recorder.onCommit = (id, count) => {
        // A deploy brings new processes, which have kept nothing.
        if (chance.odds(0.03)) warm.length = 0;
        for (const { how } of cases.get(id).stops.filter(({ after }) => after === count))
          void wait(`${chance.pick([0, 0, 1, 10])}s`).then(() => operator[how](Flow, id));
      };
      const sent = [...cases].flatMap(([run, { letters, startAt }]) =>
        [...letters, { type: 'Started', at: startAt }].map(({ type, at }, number) =>
          wait(`${at}s`).then(() => dispatch(Send, { run, number, type })),
        ),
      );
      await Promise.all(sent);
    },
    invariants: {
      async 'each run agrees with the oracle'(inspector) {
        for (const [id, { program }] of cases) {
          await recorder.rest(inspector, id, true);
          const judged = judge(id, program, recorder.of(id).timeline, { hasFaults: true, ignored: IGNORED });
          runs.push(await judged.catch((error) => Promise.reject(new Error(`${id}: ${error.message}`))));
        }
      },
    },
  });
  return { report, runs };
}

/** What a process keeps from one delivery to the next. A kept replay goes on with the clock of the latest. */
interface WarmProcess {
  readonly memory: Map<unknown, unknown>;
  idle?: () => Promise<void>;
}

/** The simulator starts each invocation cold. Here a delivery may find a process that an earlier one has left alive. */
function withWarmProcesses(warm: WarmProcess[], chance: SeededRandom): typeof app {
  const subscribers = app.subscribers.map((subscriber) => {
    const { reaction } = subscriber;
    if (reaction.kind !== 'workflow') return subscriber;
    const engine = (workflow, consumer, delivery) => ({
      ...reaction.engine(workflow, consumer, delivery),
      async run(attempt) {
        const [process = { memory: new Map() }] = warm.splice(chance.pick([-1, -1, 0]), 1);
        process.idle = consumer.runtime.clock.idle;
        const clock = { ...consumer.runtime.clock, idle: () => process.idle() };
        const runtime = { ...consumer.runtime, clock, memory: process.memory };
        // A delivery that carries calls has its process until they have ended.
        let isCarrying = false;
        const handOver = (carry) => {
          isCarrying = true;
          attempt.carriage.handOver(() => carry().finally(() => warm.push(process)));
        };
        const own = Object.create(attempt, {
          carriage: { value: attempt.carriage && { ...attempt.carriage, handOver } },
        });
        try {
          return await reaction.engine(workflow, { ...consumer, runtime }, delivery).run(own);
        } finally {
          if (!isCarrying) warm.push(process);
        }
      },
    });
    return { ...subscriber, reaction: { ...reaction, engine } };
  });
  return { ...app, subscribers };
}
