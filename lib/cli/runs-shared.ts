// The options and notes that several of the `runs` commands have.
import { type Command, Option } from 'commander';
import { EventspineError } from '../model/errors.js';
import { RUN_STATUSES } from '../model/run.js';
import { pausedSince } from '../operator/pause.js';
import type { RunningApp } from '../operator/ports.js';
import type { RunFilter } from '../operator/runs.js';
import { parseMoment } from './arguments.js';

export function withFilters(command: Command): Command {
  return command
    .addOption(new Option('--status <status>', 'only runs with this status').choices(RUN_STATUSES))
    .option('--stuck', 'only runs that have a dead delivery')
    .option('--since <time>', 'only runs that started then or later: a time, a date or how long ago', parseMoment)
    .option('--before <time>', 'only runs that started before then', parseMoment);
}

export function checkTimes({ since = -Infinity, before = Infinity }: RunFilter): void {
  if (since < before) return;
  throw new EventspineError(
    'invalid_arguments',
    '--since must be earlier than --before, as in --since 7d --before 1d.',
  );
}

export async function pauseNotes(app: RunningApp, only: string | undefined): Promise<string[]> {
  const workflows = app.subscriptions.filter(({ name, startsOn }) => startsOn && (only ?? name) === name);
  const times = await Promise.all(workflows.map(({ name }) => pausedSince(app, name)));
  return workflows
    .filter((_, at) => times[at])
    .map(({ name }) => `${name} is paused, so no run of it starts or goes on.`);
}
