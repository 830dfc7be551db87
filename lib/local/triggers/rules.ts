import type { FunctionPool } from '../functions/pool.js';
import { compilePattern } from '../patterns.js';
import { type BusRoute, busEvent, busName } from '../services/eventbridge.js';
import { type LocalTemplate, unsupported } from '../template.js';
import { repeat, rest, type Trigger } from './trigger.js';

interface RuleProperties {
  State?: string;
  EventBusName?: string;
  EventPattern?: unknown;
  ScheduleExpression?: string;
  Targets?: { Arn: string; Input?: string; InputPath?: string; InputTransformer?: unknown }[];
}

export interface Schedule {
  readonly rule: string;
  readonly expression: string;
  readonly functionArn: string;
  readonly input?: string;
}

const SCHEDULE_INTERVAL_MS = 3000;

/** What the template's rules do: route events to queues, or invoke functions on a schedule. */
export function readRules(template: LocalTemplate): { routes: BusRoute[]; schedules: Schedule[] } {
  const routes: BusRoute[] = [];
  const schedules: Schedule[] = [];
  for (const id of template.ids('AWS::Events::Rule')) {
    const names = ['State', 'EventBusName', 'EventPattern', 'ScheduleExpression', 'Targets'] as const;
    const rule = template.properties<RuleProperties>(id, ...names);
    if (rule.State === 'DISABLED') continue;
    for (const { Arn, Input, InputPath = '$', InputTransformer } of rule.Targets ?? []) {
      if (InputTransformer) throw unsupported(id, 'an InputTransformer');
      if (rule.ScheduleExpression) {
        schedules.push({ rule: id, expression: rule.ScheduleExpression, functionArn: Arn, input: Input });
        continue;
      }
      const queue = template.find('AWS::SQS::Queue', 'Arn', Arn);
      if (!queue) throw unsupported(id, 'a target that is not one of the queues of the stack');
      if (Input || !['$', '$.detail'].includes(InputPath)) throw unsupported(id, 'an input other than $ or $.detail');
      routes.push({
        bus: busName(rule.EventBusName),
        matches: compilePattern(rule.EventPattern, id),
        queueUrl: template.attribute(queue, 'Ref'),
        label: readerOf(template, Arn) ?? queue,
        detailOnly: InputPath === '$.detail',
      });
    }
  }
  return { routes, schedules };
}

/** The label of the function that reads a queue. */
function readerOf(template: LocalTemplate, queueArn: string): string | undefined {
  const mapping = template
    .ids('AWS::Lambda::EventSourceMapping')
    .map((id) =>
      template.properties<{ EventSourceArn: string; FunctionName: string }>(id, 'EventSourceArn', 'FunctionName'),
    )
    .find(({ EventSourceArn }) => EventSourceArn === queueArn);
  const reader = mapping && functionNamed(template, mapping.FunctionName);
  return reader && template.label(reader);
}

export function functionNamed(template: LocalTemplate, nameOrArn: string): string | undefined {
  return template.find('AWS::Lambda::Function', nameOrArn.startsWith('arn:') ? 'Arn' : 'Ref', nameOrArn);
}

export function fire({ input }: Schedule, target: FunctionPool): Promise<unknown> {
  return target.invoke(input ? JSON.parse(input) : busEvent('aws.events', 'Scheduled Event', {}));
}

/** Nobody at a terminal wants to wait a minute. The interval starts when a run ends, so runs never overlap. */
export function scheduleTrigger(
  schedule: Schedule,
  target: FunctionPool,
  onError: (error: Error) => void,
  isWanted?: (now: number) => Promise<boolean>,
): Trigger {
  return repeat(async (signal) => {
    await rest(SCHEDULE_INTERVAL_MS, signal);
    if (isWanted && !signal.aborted && !(await isWanted(Date.now()))) return;
    if (!signal.aborted) await fire(schedule, target);
  }, onError);
}
