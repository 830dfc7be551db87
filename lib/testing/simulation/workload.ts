import { type Duration, SECOND, toMillis } from '../../model/duration.js';
import { messageOf } from '../../model/errors.js';
import type { AnswerOf, InputTo, Operation } from '../../model/operation.js';
import { ListenerFailed } from '../../runtime/listeners.js';
import type { Runtime } from '../../runtime/ports.js';
import { isStorageFailure } from '../../runtime/refusal.js';
import { type CallOptions, call, postWebhook, type TestResponse, type WebhookOptions } from '../calls.js';
import { runtimeOf } from './faulty-store.js';
import { type Ending, Process } from './process.js';
import type { Referee } from './referee.js';
import type { Run } from './run.js';

const MOST_WEBHOOK_TRIES = 50;

export type Outcome<Answer> =
  | { readonly ok: true; readonly answer: Answer }
  | { readonly ok: false; readonly code: string | undefined; readonly message: string };

/** A careful caller: it repeats a call, under one key, until it has a definite answer. */
export interface WorkloadContext {
  dispatch<O extends Operation>(operation: O, input: InputTo<O>, options?: CallOptions): Promise<Outcome<AnswerOf<O>>>;
  postWebhook(name: string, body: unknown, options?: Omit<WebhookOptions, 'verify'>): Promise<TestResponse>;
  /** In virtual time. */
  wait(duration: Duration): Promise<void>;
  /** From 0 up to 1. Take all chance from this and `pick`, so that the seed replays. */
  random(): number;
  pick<T>(choices: readonly T[]): T;
}

export function clientOf(run: Run, referee: Referee): WorkloadContext {
  const { scheduler, chance } = run;
  let calls = 0;
  const request = async <T>(tries: number, work: (runtime: Runtime) => Promise<T>): Promise<Ending<T>> => {
    if (tries > 0) await scheduler.sleep(chance.between(0, 2 * SECOND));
    const process = new Process(run, 'api');
    return process.invoke(15 * SECOND, () => work(runtimeOf(process)));
  };
  return {
    random: chance.random,
    pick: chance.pick,
    wait: async (duration) => scheduler.sleep(toMillis(duration, 'wait')),

    async dispatch(operation, input, options) {
      const idempotencyKey = options?.idempotencyKey ?? `call-${++calls}`;
      for (let tries = 0; ; tries++) {
        const correlationId = `try-${++calls}`;
        const ending = await request(tries, (runtime) =>
          call(runtime, operation, input, { ...options, idempotencyKey, correlationId }),
        );
        if (ending.kind === 'returned') return { ok: true, answer: ending.value as never };
        if (ending.kind === 'died' || ending.error instanceof ListenerFailed) continue;
        const { code } = Object(ending.error) as { code?: string };
        if (!isStorageFailure(ending.error)) {
          referee.refused.add(correlationId);
          return { ok: false, code, message: messageOf(ending.error) };
        }
        if (code !== 'outcome_unknown') referee.refused.add(correlationId);
      }
    },

    async postWebhook(name, body, options) {
      const id = options?.id ?? `webhook-${++calls}`;
      for (let tries = 0; ; tries++) {
        const ending = await request(tries, (runtime) => postWebhook(runtime, name, body, { ...options, id }));
        if (ending.kind === 'threw') throw ending.error;
        if (ending.kind === 'returned' && (ending.value.status < 500 || tries >= MOST_WEBHOOK_TRIES))
          return ending.value;
      }
    },
  };
}
