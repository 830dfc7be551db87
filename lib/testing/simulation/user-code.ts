import type { Subscriber } from '../../model/app.js';
import type { CommandReaction, HandlerReaction, Reaction, WorkflowReaction } from '../../model/reaction.js';
import type { Received } from '../../model/selector.js';
import type { Attempt } from '../../runtime/delivery/delivery.js';
import type { Engine } from '../../runtime/delivery/reactions.js';
import { ConcurrencyReferee } from './concurrency-referee.js';
import type { DeliveryHistory } from './delivery-history.js';
import type { Process } from './process.js';
import type { Referee } from './referee.js';
import type { Run } from './run.js';
import type { Asked } from './workflow-referee.js';

export const INJECTED_FAILURE = 'an injected failure';

type Action = CommandReaction | HandlerReaction;

/** Wraps the user's own functions. That is where the referee sees what runs, and where the faults of user code strike. */
export class UserCode {
  private readonly poisoned = new Map<string, boolean>();
  private readonly places: ConcurrencyReferee;

  constructor(
    private readonly run: Run,
    private readonly referee: Referee,
  ) {
    this.places = new ConcurrencyReferee(run);
  }

  watched(subscriber: Subscriber, process: Process): Subscriber {
    const { reaction, fallback } = subscriber;
    if (reaction.kind === 'indexer' || reaction.kind === 'inbound') return subscriber;
    if (reaction.kind === 'workflow')
      return { ...subscriber, reaction: this.watchedWorkflow(subscriber, reaction, process) };
    const wrap = <A extends Action>(action: A, role: DeliveryHistory['role']): A =>
      this.counted(
        subscriber,
        wrapAction(action, (context) => this.begin(subscriber, process, role, context)),
      ) as A;
    const wrapped: Reaction =
      'action' in reaction ? { ...reaction, action: wrap(reaction.action, 'reaction') } : wrap(reaction, 'reaction');
    return { ...subscriber, reaction: wrapped, fallback: fallback && wrap(fallback, 'fallback') };
  }

  private counted(subscriber: Subscriber, action: Action): Action {
    const { concurrency } = subscriber;
    if (!concurrency || action.kind === 'command') return action;
    const handle: HandlerReaction['handle'] = (context) => {
      const limit = { limit: concurrency.limit, key: concurrency.key?.(context) };
      return this.places.around(subscriber, context.meta.id, limit, () => action.handle(context));
    };
    return { ...action, handle };
  }

  /** Every delivery to a workflow counts as its code, since any of them may replay `run`. */
  private watchedWorkflow(subscriber: Subscriber, reaction: WorkflowReaction, process: Process): WorkflowReaction {
    const { workflows } = this.referee;
    const engine: Engine = (_, consumer, delivery) => {
      const asked: Asked = new Map();
      const code = workflows.watched(reaction, asked);
      const counted: typeof code = (tools) => code(this.places.toolsOf(subscriber, delivery.meta.id, tools) as never);
      const watched = { ...reaction, run: counted };
      const inner = (reaction.engine as Engine)(watched, consumer, delivery);
      const run = async (attempt: Attempt): Promise<string> => {
        const committed = this.referee.beganTurn(subscriber, delivery);
        await process.begin((transaction) => {
          committed(transaction);
          workflows.committed(transaction, asked);
        });
        await this.injectFaults(subscriber, process, 'reaction', delivery.meta.id);
        return inner.run(attempt);
      };
      return { ...inner, run };
    };
    return { ...reaction, engine };
  }

  private async begin(
    subscriber: Subscriber,
    process: Process,
    role: DeliveryHistory['role'],
    context: Received,
  ): Promise<DeliveryHistory> {
    const { history, committed } = this.referee.began(subscriber, role, context, process.startedAt);
    await process.begin(committed, subscriber.reaction.kind === 'command' ? context.meta.id : undefined);
    await this.injectFaults(subscriber, process, role, context.meta.id);
    return history;
  }

  private async injectFaults(
    { name }: Subscriber,
    process: Process,
    role: DeliveryHistory['role'],
    id: string,
  ): Promise<void> {
    const { run, poisoned } = this;
    const key = `${name} ${role} ${id}`;
    if (!poisoned.has(key)) poisoned.set(key, run.faults.rolls('poison_record'));
    if (poisoned.get(key) && run.faults.has('poison_record')) {
      run.injected('poison_record', name, id);
      await process.kill();
    }
    if (run.strikes('failed_attempt', name, id)) throw new Error(INJECTED_FAILURE);
  }
}

function wrapAction(action: Action, begin: (context: Received) => Promise<DeliveryHistory>): Action {
  if (action.kind === 'command')
    return { ...action, mapInput: (context) => begin(context).then(() => action.mapInput(context)) };
  const handle: HandlerReaction['handle'] = async (context) => {
    const history = await begin(context);
    const nameOf = history.beginHandlerRun();
    const dispatch: typeof context.dispatch = (operation, input, options) => {
      const call = nameOf(operation?.name, input, options?.key);
      const answer = context.dispatch(operation, input, options);
      // The answer's own `then` would tell the runtime that the handler has seen the outcome.
      void Promise.prototype.then.call(
        answer,
        () => history.answered.add(call),
        () => undefined,
      );
      return answer;
    };
    return action.handle({ ...context, dispatch });
  };
  return { ...action, handle };
}
