// The tasks that a parent and its child leave for each other.
import type { Module } from '../../model/module.js';
import { taskTypeOf } from '../../model/source.js';
import type { RunWork, StagedTask } from '../events/tasks.js';
import type { Journal, RunLink, ToolEntry } from '../state/journal.js';
import { bytesOf } from '../state/run-log.js';

/** A larger result is left out of the task, and the parent reads it from the child's item. */
const MAX_ANSWER_BYTES = 32 * 1024;

type StoredModule = Pick<Module, 'storedAs'>;

function taskFor(module: StoredModule, { workflow, run, start }: RunLink, work: RunWork): StagedTask {
  return {
    type: taskTypeOf(module, { storedAs: workflow }),
    task: { ...work, run, start },
    subject: `${workflow}/${run}`,
  };
}

export function endingTask(module: StoredModule, child: RunLink, ends: NonNullable<ToolEntry['ends']>): StagedTask {
  return taskFor(module, child, { kind: 'turn', ends });
}

/** It belongs in the commit that ends the run, so it is left exactly once. There is none for a run without a parent. */
export function answerTasks(module: StoredModule, { parent, ending }: Journal): StagedTask[] {
  if (!parent) return [];
  const carried = bytesOf(ending) <= MAX_ANSWER_BYTES ? ending : undefined;
  return [taskFor(module, parent, { kind: 'answer', name: parent.name, ending: carried })];
}
