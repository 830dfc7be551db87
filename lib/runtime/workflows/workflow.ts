import type { EventContract } from '../../model/event.js';
import type { Schema } from '../../model/inference.js';
import type { Correlation } from '../../model/reaction.js';
import type { Events } from '../../model/run-tools.js';
import { type Declared, declareWorkflow, type StartOptions, type WorkflowOptions } from '../../model/workflow.js';
import { engine } from './engine.js';

/** Declares a business process as one function. Each of its steps commits exactly once, together with its progress. */
export function workflow<
  const On extends Events,
  Result,
  Awaited extends Correlation = never,
  Emitted extends EventContract = never,
  I extends Schema = never,
  P extends Schema = Schema,
>(
  name: string,
  options: WorkflowOptions<On, Result, Awaited, Emitted, I, P> & NoInfer<StartOptions<I>>,
): Declared<On, I, Result, P> {
  return declareWorkflow(name, options as never, engine) as Declared<On, I, Result, P>;
}
