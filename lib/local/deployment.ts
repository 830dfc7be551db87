import { setTimeout as sleep } from 'node:timers/promises';
import { FunctionPool } from './functions/pool.js';
import { functionSpec } from './functions/spec.js';
import { readCors } from './gateway/cors.js';
import { type Route, readRoutes } from './gateway/routes.js';
import { step } from './output.js';
import { provisionQueues, provisionTables } from './provision.js';
import { unsupported } from './template.js';
import { type MappingContext, mappingTrigger } from './triggers/mappings.js';
import { fire, functionNamed, readRules, scheduleTrigger } from './triggers/rules.js';
import type { Trigger } from './triggers/trigger.js';

export interface DeploymentContext extends MappingContext {
  readonly assets: ReadonlyMap<string, string>;
  readonly sweepGraceMs: number;
}

/** One template, running on the servers. */
export interface Deployment {
  readonly routes: readonly Route[];
  /** By logical id. */
  readonly functions: ReadonlyMap<string, FunctionPool>;
  readonly triggers: readonly { readonly target: FunctionPool; readonly trigger: Trigger }[];
  stop(): Promise<void>;
}

const EVERY_MINUTE = 'rate(1 minute)';
const STOP_GRACE_MS = 2000;

export async function deploy(context: DeploymentContext): Promise<Deployment> {
  const { template, assets, servers, dataDir, report } = context;
  const overrides = { EVENTSPINE_GRACE_MS: String(context.sweepGraceMs) };
  const functions = new Map<string, FunctionPool>();
  const triggers: { target: FunctionPool; trigger: Trigger }[] = [];

  // Only functions that something invokes are loaded, which leaves out CDK's own custom resources.
  function poolFor(nameOrArn: string, user: string): FunctionPool {
    const id = functionNamed(template, nameOrArn);
    if (!id) throw unsupported(user, `the target ${nameOrArn}, not a function of the stack`);
    const pool =
      functions.get(id) ?? new FunctionPool(functionSpec(template, id, assets, servers.awsEndpoint, overrides), report);
    functions.set(id, pool);
    return pool;
  }

  async function stop(): Promise<void> {
    servers.wiring.api = undefined;
    const paused = Promise.all(triggers.map(({ trigger }) => trigger.pause()));
    await Promise.race([paused, sleep(STOP_GRACE_MS, undefined, { ref: false })]);
    await Promise.all([...functions.values()].map((pool) => pool.stop()));
    await paused;
  }

  const routes = readRoutes(template, poolFor);
  const cors = readCors(template);
  const rules = readRules(template);
  const schedules = rules.schedules.flatMap((schedule) => {
    if (schedule.expression === EVERY_MINUTE)
      return [{ schedule, target: poolFor(schedule.functionArn, schedule.rule) }];
    report(step(schedule.rule, 'WARN', `${schedule.expression} does not fire locally`));
    return [];
  });
  await provisionTables(template, servers.dynamodb, dataDir);
  await provisionQueues(template, servers.sqs);
  for (const id of template.ids('AWS::Lambda::EventSourceMapping')) {
    const mapping = template.properties<{ FunctionName: string; Enabled?: boolean }>(id, 'FunctionName', 'Enabled');
    if (mapping.Enabled === false) continue;
    const target = poolFor(mapping.FunctionName, id);
    triggers.push({ target, trigger: await mappingTrigger(id, target, context) });
  }
  for (const { schedule, target } of schedules) {
    const onError = (error: Error): void => report(step(schedule.rule, 'ERROR', error.message));
    triggers.push({ target, trigger: scheduleTrigger(schedule, target, onError) });
  }

  try {
    await Promise.all([...functions.values()].map((pool) => pool.warm()));
    servers.wiring.busRoutes = rules.routes;
    await Promise.all(schedules.map(({ schedule, target }) => fire(schedule, target)));
  } catch (error) {
    await Promise.all([...functions.values()].map((pool) => pool.stop()));
    throw error;
  }
  await Promise.all(triggers.map(({ trigger }) => trigger.resume()));
  servers.wiring.api = { routes, cors };
  return { routes, functions, triggers, stop };
}
