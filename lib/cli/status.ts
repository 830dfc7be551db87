import type { Command } from 'commander';
import type { IndexStatus } from '../operator/indexes.js';
import type { WorkflowStatus } from '../operator/run-counts.js';
import { type SubscriptionStatus, status } from '../operator/status.js';
import { operatorCommand } from './operator-command.js';
import { counted, figure, table } from './terminal.js';

const ROW_COUNTS = ['open', 'running', 'waiting', 'blocked', 'overdue', 'dead'] as const;
const RUN_COUNTS = ['running', 'waiting', 'undoing', 'stuck', 'failed'] as const;

export function statusCommand(): Command {
  return operatorCommand(
    'status',
    "show each subscription's queues, deliveries and cursor, each workflow's runs, and how far indexing is",
    async (app) => {
      const json = await status(app);
      const { subscriptions } = json;
      const lines = table(
        ['SUBSCRIPTION', 'QUEUED', 'IN FLIGHT', 'DLQ', ...ROW_COUNTS.map((count) => count.toUpperCase()), 'CURSOR AGE'],
        subscriptions.map((one) => {
          const age = one.cursorAgeSeconds === null ? 'not swept yet' : `${one.cursorAgeSeconds}s`;
          const rows = ROW_COUNTS.map((count) => figure(one[count], one.cut.includes(count)));
          return [one.subscription, one.queued, one.inFlight, one.deadLetters, ...rows, age];
        }),
      );
      const isCut = subscriptions.some(({ cut }) => ROW_COUNTS.some((count) => cut.includes(count)));
      const notes = [
        ...(isCut ? ['A count with + may be higher, since not every open row was read.'] : []),
        ...[pauseNotes, limitNotes, blockNotes, replayNotes].flatMap((notesOf) => subscriptions.flatMap(notesOf)),
        ...json.orphans.map((name) => `${name} is no longer declared. See: eventspine retire ${name}`),
      ];
      return { json, lines: [...lines, ...notes, ...runLines(json.workflows), ...indexLines(json.indexes)] };
    },
  );
}

function atLeast(isCut: boolean): string {
  return isCut ? 'at least ' : '';
}

function pauseNotes({ subscription, pausedAt, isPausing, held, cut }: SubscriptionStatus): string[] {
  if (!pausedAt) return [];
  const state = isPausing ? 'is pausing, so some of its work may still run' : `has been paused since ${pausedAt}`;
  return [`${subscription} ${state}, and holds ${atLeast(cut.includes('held'))}${counted(held, 'event')}.`];
}

function limitNotes(one: SubscriptionStatus): string[] {
  return Object.entries({ concurrency: 'waitingForConcurrency', rate: 'waitingForRate' } as const)
    .filter(([, count]) => one[count] > 0)
    .map(
      ([kind, count]) =>
        `${one.subscription}: ${atLeast(one.cut.includes(count))}${counted(one[count], 'delivery waits', 'deliveries wait')} for a ${kind} limit.`,
    );
}

function blockNotes({ subscription, blockedBy, cut }: SubscriptionStatus): string[] {
  return blockedBy.map(({ eventId, status, waiting }) => {
    const isFinished = ['done', 'skipped', 'discarded'].includes(status);
    const cause = status === 'unrecorded' ? 'has not arrived' : `is ${status}${isFinished ? ', so they are next' : ''}`;
    return `${subscription}: ${atLeast(cut.includes('blocked'))}${counted(waiting, 'event waits', 'events wait')} behind ${eventId}, which ${cause}.`;
  });
}

function replayNotes({ subscription, caughtUp }: SubscriptionStatus): string[] {
  if (caughtUp === undefined) return [];
  return [`${subscription} ${caughtUp ? 'has caught up' : 'is still catching up'} from the beginning.`];
}

function runLines(workflows: readonly WorkflowStatus[]): string[] {
  if (workflows.length === 0) return [];
  const rows = workflows.map((one) => [one.workflow, ...RUN_COUNTS.map((count) => one[count])]);
  return ['', ...table(['RUNS OF', ...RUN_COUNTS.map((count) => count.toUpperCase())], rows)];
}

function indexLines(indexes: readonly IndexStatus[]): string[] {
  if (indexes.length === 0) return [];
  const rows = indexes.map(({ index, kind, version, stage, indexed, found, stalledSeconds }) => {
    const progress = stalledSeconds === null ? '' : `${stalledSeconds}s ago`;
    return [index, kind, version, stage, `${indexed} of ${found}`, progress];
  });
  return ['', ...table(['INDEX', 'KIND', 'VERSION', 'STAGE', 'INDEXED BY ITS PASS', 'LAST PROGRESS'], rows)];
}
