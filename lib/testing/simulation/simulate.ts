import { setImmediate } from 'node:timers/promises';
import type { App } from '../../model/app.js';
import { checkFunction, checkKind, checkOptions } from '../../model/checks.js';
import { HOUR } from '../../model/duration.js';
import { definitionError, EventspineError, messageOf } from '../../model/errors.js';
import type { Awaitable } from '../../model/inference.js';
import { secretsFrom } from '../calls.js';
import { describeRuns, type Inspector, inspectorOf } from '../inspector.js';
import { servicesFrom } from '../services.js';
import type { TestAppOptions } from '../test-app-types.js';
import { awaitCursors, deployOnce, expectRunsToFit } from './deploy-once.js';
import { deployTwice } from './deploys.js';
import { FaultPhase } from './fault-phase.js';
import { IndexReferee } from './index-referee.js';
import { sweepAll } from './operations.js';
import { recover } from './recovery-phase.js';
import { Referee } from './referee.js';
import { reportOf, type SimulationReport } from './report.js';
import { type Harness, Run } from './run.js';
import { clientOf, type WorkloadContext } from './workload.js';

/** In each phase, and again for each event. An ordinary run takes a few thousand in all. */
const [MAX_STEPS, MAX_STEPS_PER_EVENT, MAX_EVENTS] = [500_000, 2000, 20_000];

export interface SimulationOptions<Result = unknown>
  extends Pick<TestAppOptions, 'secrets' | 'services' | 'largeEvents'> {
  readonly seed: number | string;
  /** The app as it is deployed today. The simulation begins on it, and deploys the app under test when the seed says. */
  readonly previous?: App;
  /** Calls the app while the faults go on. What it returns is given to the invariants. */
  readonly workload: (client: WorkloadContext) => Awaitable<Result>;
  /** By name. Checked at the end, when all is quiet. One fails by throwing or by returning false. */
  readonly invariants?: Readonly<Record<string, (app: Inspector & { readonly result: Result }) => unknown>>;
}

/** Runs an app through faults that the seed picks, lets it come to rest, and throws if the promise or an invariant broke. */
export function simulate<Result>(app: App, options: SimulationOptions<Result>): Promise<SimulationReport> {
  return simulateOn({}, app, options);
}

export async function simulateOn<Result>(
  harness: Harness,
  app: App,
  options: SimulationOptions<Result>,
): Promise<SimulationReport> {
  checkKind('simulate', 'its first argument', app, 'app');
  checkOptions('simulate', options, [
    'seed',
    'workload',
    'previous',
    'invariants',
    'secrets',
    'services',
    'largeEvents',
  ]);
  const { seed, workload, previous, invariants = {} } = options;
  if (!['number', 'string'].includes(typeof seed))
    throw definitionError('simulate', '"seed" must be a number or text.');
  if (previous !== undefined) checkKind('simulate', '"previous"', previous, 'app');
  checkFunction('simulate', 'workload', workload);
  if (typeof invariants !== 'object') throw definitionError('simulate', '"invariants" must be functions by name.');
  // A loop over many seeds would otherwise starve the event loop.
  await setImmediate();

  const run = new Run(
    app,
    seed,
    {
      secrets: secretsFrom(options.secrets),
      use: servicesFrom('simulate', options.services),
      largeEvents: options.largeEvents,
    },
    { ...harness, previous },
  );
  const referee = new Referee(run);
  const indexReferee = new IndexReferee(run);
  const faultPhase = new FaultPhase(run, referee);
  let result: Result | undefined;
  const firstDeployed = [...run.world.deployed];
  const working = (async () => {
    const deployed = previous && deployOnce(run, faultPhase.pollers);
    [result] = await Promise.all([
      workload(clientOf(run, deployed)),
      deployed?.then(() => awaitCursors(run)),
      harness.before && deployTwice(run, harness.before),
    ]);
  })().catch((error: unknown) => run.violate('workload', `The workload threw: ${messageOf(error)}`));
  await drain(
    run,
    faultPhase.runUntilAfter(working).then(() => run.faults.stop()),
  );
  await recover(run, (work) => drain(run, work));
  referee.conclude();
  await indexReferee.conclude();
  if (previous) await expectRunsToFit(run, firstDeployed);

  const inspector = inspectorOf(run.world);
  for (const [name, holds] of Object.entries(invariants)) {
    try {
      if (!run.violation && (await holds({ ...inspector, result: result as Result })) === false)
        run.violate('invariant', `"${name}" is false.`);
    } catch (error) {
      run.violate('invariant', `"${name}" failed: ${messageOf(error)}`);
    }
  }
  const report = reportOf(seed, run, referee);
  if (run.violation) {
    const { rule, text, about } = run.violation;
    const [repeat] = rule === 'invariant' ? report.repeatedHandlers : [];
    const hint = repeat
      ? [`The plain handler ${repeat.subscription} ran ${repeat.runs} times for ${repeat.eventId}.`]
      : [];
    const runs = rule === 'invariant' ? describeRuns(run.world).slice(0, 10) : [];
    const lines = [`Seed ${JSON.stringify(seed)}: ${text}`, ...hint, ...runs, ...run.trace(about ?? repeat?.eventId)];
    throw Object.assign(new EventspineError('violation', lines.join('\n')), { seed, rule });
  }
  return report;
}

async function drain(run: Run, work: Promise<unknown>): Promise<void> {
  let steps = 0;
  const failures: unknown[] = [];
  // It is not awaited, because work that a violation cuts short never ends.
  let sweepAt = Infinity;
  work.then(
    () => {
      sweepAt = run.scheduler.now() + HOUR;
    },
    (error: unknown) => failures.push(error),
  );
  await run.scheduler.run(() => {
    // An `each` that waits at a limit looks each minute, and what it waits for may need a sweep.
    if (run.scheduler.now() >= sweepAt) {
      sweepAt = run.scheduler.now() + HOUR;
      sweepAll(run).catch((error: unknown) => failures.push(error));
    }
    const events = run.world.log.length;
    if (++steps > MAX_STEPS + events * MAX_STEPS_PER_EVENT || events > MAX_EVENTS) {
      run.violate(
        'restless',
        `It is not quiet after ${steps} steps and ${events} events. Does the workload await real I/O?`,
      );
    }
    return run.violation !== undefined;
  });
  if (failures.length > 0) throw failures[0];
}
