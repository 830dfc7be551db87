// The operator's commands that change nothing.
import type { Command } from 'commander';
import { SECOND } from '../model/duration.js';
import { isTaskType } from '../model/source.js';
import { type AlarmReport, checkAlarms } from '../operator/alarms.js';
import { type Diagnosis, doctor } from '../operator/doctor.js';
import type { IndexStatus } from '../operator/indexes.js';
import { status } from '../operator/status.js';
import { type TracedEvent, trace } from '../operator/trace.js';
import { type DeliveryOutcome, RUNNING } from '../runtime/history/outcome.js';
import { parseDuration } from './arguments.js';
import { operatorCommand } from './operator-command.js';
import { tracedRunLines } from './runs-shared.js';
import { counted, progressOf, table, tell, tenantNote } from './terminal.js';

export function statusCommand(): Command {
  return operatorCommand(
    'status',
    "show each subscription's queues, open and dead deliveries and cursor, and how far indexing is",
    async (app) => {
      const json = await status(app);
      const lines = table(
        [
          'SUBSCRIPTION',
          'QUEUED',
          'IN FLIGHT',
          'DLQ',
          'OPEN',
          'RUNNING',
          'WAITING',
          'BLOCKED',
          'OVERDUE',
          'DEAD',
          'CURSOR AGE',
        ],
        json.subscriptions.map((one) => {
          const age = one.cursorAgeSeconds === null ? 'not swept yet' : `${one.cursorAgeSeconds}s`;
          const rows = [one.open, one.running, one.waiting, one.blocked, one.overdue, one.dead];
          return [one.subscription, one.queued, one.inFlight, one.deadLetters, ...rows, age];
        }),
      );
      const orphans = json.orphans.map((name) => `${name} is no longer declared. See: eventspine retire ${name}`);
      const replays = json.subscriptions
        .filter(({ caughtUp }) => caughtUp !== undefined)
        .map(
          ({ subscription, caughtUp }) =>
            `${subscription} ${caughtUp ? 'has caught up' : 'is still catching up'} from the beginning.`,
        );
      const blocked = json.subscriptions.flatMap(({ subscription, blockedBy }) =>
        blockedBy.map(({ eventId, status, waiting }) => {
          const isFinished = ['done', 'skipped', 'discarded'].includes(status);
          const cause =
            status === 'unrecorded' ? 'has not arrived' : `is ${status}${isFinished ? ', so they are next' : ''}`;
          return `${subscription}: ${counted(waiting, 'event waits', 'events wait')} behind ${eventId}, which ${cause}.`;
        }),
      );
      const paused = json.subscriptions
        .filter(({ pausedAt }) => pausedAt)
        .map(
          ({ subscription, pausedAt, held }) =>
            `${subscription} has been paused since ${pausedAt}, and holds ${counted(held, 'event')}.`,
        );
      const limited = json.subscriptions.flatMap(({ subscription, waitingForConcurrency, waitingForRate }) =>
        Object.entries({ concurrency: waitingForConcurrency, rate: waitingForRate })
          .filter(([, count]) => count > 0)
          .map(
            ([kind, count]) =>
              `${subscription}: ${counted(count, 'delivery waits', 'deliveries wait')} for a ${kind} limit.`,
          ),
      );
      const notes = [...paused, ...limited, ...blocked, ...replays, ...orphans];
      return { json, lines: [...lines, ...notes, ...indexLines(json.indexes)] };
    },
  );
}

function indexLines(indexes: readonly IndexStatus[]): string[] {
  if (indexes.length === 0) return [];
  const rows = indexes.map(({ index, kind, version, stage, indexed, found, stalledSeconds }) => {
    const progress = stalledSeconds === null ? '' : `${stalledSeconds}s ago`;
    return [index, kind, version, stage, `${indexed} of ${found}`, progress];
  });
  return ['', ...table(['INDEX', 'KIND', 'VERSION', 'STAGE', 'INDEXED BY ITS PASS', 'LAST PROGRESS'], rows)];
}

export function traceCommand(): Command {
  return operatorCommand(
    'trace',
    'show the chain of events and deliveries that an event is in',
    async (app, [id = '']) => {
      const json = await trace(app, id);
      const eventLines = (event: TracedEvent): string[] => [
        [
          event.type,
          event.id,
          event.time,
          event.subject,
          tenantNote(event),
          toolOf(event),
          event.id === json.eventId && '<--',
        ]
          .filter(Boolean)
          .join('  '),
        ...branches(
          event.deliveries.map((delivery) => [
            deliveryLine(event, delivery),
            ...branches(delivery.caused.map(eventLines)),
          ]),
        ),
      ];
      return {
        json,
        lines: [
          ...eventLines(json.root),
          ...(json.truncated ? ['The chain is longer than is shown.'] : []),
          ...tracedRunLines(json.runs),
        ],
      };
    },
  ).argument('<event-id>');
}

/** What a workflow's task is for, such as `call "ask"`. */
function toolOf({ id, type, data }: TracedEvent): string | undefined {
  const { run, start, kind, name, item, ends } = isTaskType(type) ? Object(data) : Object();
  if (run === undefined) return undefined;
  if (ends) return `${ends} by its parent`;
  return id === start ? 'start' : [kind, name && JSON.stringify(name), item].filter(Boolean).join(' ');
}

export function deliveryLine(
  event: { time: string },
  { subscription, status, attempts, time, detail, isBefore, isExpired }: DeliveryOutcome,
): string {
  if (isExpired) return `${subscription}: too old to tell`;
  if (time === undefined) return `${subscription}: ${isBefore ? 'before this subscription' : 'no outcome recorded'}`;
  if (detail === RUNNING) return `${subscription}: ${detail}`;
  const seconds = ((Date.parse(time) - Date.parse(event.time)) / SECOND).toFixed(3);
  const when = ['pending', 'retrying'].includes(status) ? `, due ${time}` : ` after ${seconds}s`;
  return `${subscription}: ${status}${when}, ${counted(attempts, 'attempt')}${detail ? `: ${detail}` : ''}`;
}

export function branches(children: readonly (readonly string[])[]): string[] {
  return children.flatMap((lines, index) => {
    const [first, others] = index === children.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
    return lines.map((line, at) => (at === 0 ? first : others) + line);
  });
}

export function doctorCommand(): Command {
  const description =
    'prove that the stream, relay, rule and queue of every subscription work, and that alarms reach someone';
  type Options = { timeout?: number; json?: boolean };
  return operatorCommand<Options>('doctor', description, async (app, _, options) => {
    const alarms = app.alarms && (await checkAlarms(app.alarms));
    const json = await doctor(app, options.timeout ?? 20 * SECOND, progressOf('Probes arrived'));
    const problems = alarms?.problems ?? [];
    // The JSON is a list of subscriptions, and has no place for these.
    if (options.json) problems.forEach(tell);
    const failed = problems.length > 0 || json.some(({ broken }) => broken);
    return { json, failed, lines: [...hopLines(json), ...(alarms ? alarmLines(alarms) : [])] };
  }).option('--timeout <duration>', 'how long to wait for the probes (default: 20s)', parseDuration);
}

function hopLines(diagnoses: readonly Diagnosis[]): string[] {
  if (diagnoses.length === 0) return ['The app has no subscription, so there is no hop to check.'];
  const lines = table(
    ['SUBSCRIPTION', 'STREAM AND RELAY', 'RULE', 'QUEUE AND FUNCTION'],
    diagnoses.map(({ subscription, hops }) => [subscription, hops.relay, hops.rule, hops.queue]),
  );
  const advice = new Set(
    diagnoses.flatMap((one) => (one.broken ? [`Broken at the ${one.broken}. ${one.advice}`] : [])),
  );
  return [...lines, '', ...(advice.size > 0 ? advice : ['Every hop works.'])];
}

function alarmLines({ count, problems }: AlarmReport): readonly string[] {
  if (count === 0) return ["The app has no alarms, as with monitoring: 'off'. Nothing tells you of a dead delivery."];
  return problems.length > 0 ? problems : ['Every alarm has a recipient.'];
}
