import { type App, moduleOf } from '../../model/app.js';
import type { RunAccess, Workflow } from '../../model/workflow.js';
import type { Runtime } from '../ports.js';
import { readJournal, runIn } from '../state/journal.js';
import { cancelRun, type NamedWorkflow, terminateRun } from './control.js';

export function namedWorkflow(app: App, workflow: Workflow): NamedWorkflow {
  return { name: workflow.name, ref: { module: moduleOf(app, workflow).storedAs, subscription: workflow.storedAs } };
}

/** The `runOf`, `cancel` and `terminate` of the client and the test kit. */
export function runAccess(runtime: Pick<Runtime, 'app' | 'store' | 'clock' | 'retentionMs'>): RunAccess {
  const { app, store } = runtime;
  return {
    runOf: async (workflow: Workflow, id: string) =>
      runIn(id, await readJournal(store, namedWorkflow(app, workflow).ref, id)),
    cancel: async (workflow: Workflow, id: string) => cancelRun(runtime, namedWorkflow(app, workflow), id),
    terminate: async (workflow: Workflow, id: string) => terminateRun(runtime, namedWorkflow(app, workflow), id),
  } as RunAccess;
}
