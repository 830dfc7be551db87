// `simulate` with the option `previous`: a deploy in the middle of a user's own workload.
import {
  aggregate,
  command,
  defineApp,
  defineModule,
  event,
  schedule,
  subscription,
  timer,
  workflow,
} from 'eventspine';
import { simulate } from 'eventspine/testing';
import { expect, test } from 'vitest';
import * as z from 'zod';

const Id = z.object({ id: z.string() });
const Opened = event('desk.v1.Opened', Id);
const Touched = event('desk.v1.Touched', Id);

function desk(age: 'old' | 'new', nap = 'nap') {
  const isNew = age === 'new';
  const lists = isNew ? { all: { by: () => 'all' } } : {};
  const Ticket = aggregate('Ticket', z.object({ touches: z.number() }), { lists });
  const emitting = (name: string, contract: typeof Opened | typeof Touched) =>
    command(name, {
      upserts: Ticket,
      input: Id,
      id: ({ input }) => input.id,
      emits: [contract],
      handle({ input, state, emit }) {
        emit(contract, input);
        return { touches: (state?.touches ?? 0) + 1 };
      },
    });
  const [Open, Touch, Reopen] = [emitting('Open', Opened), emitting('Touch', Touched), emitting('Reopen', Touched)];
  const Handle = workflow('Handle', {
    on: Opened,
    id: ({ event }) => event.id,
    version: isNew ? 2 : 1,
    async run({ id, sleep, step, version }) {
      await sleep(nap, '2h');
      await step('touch', Touch, { id });
      return `began on ${version}, ended on ${age}`;
    },
  });
  const handle = () => undefined;
  const module = defineModule('desk', {
    commands: isNew ? [Open, Touch, Reopen] : [Open, Touch],
    workflows: [Handle],
    subscriptions: [
      subscription(isNew ? 'Added' : 'Removed', { on: [Opened, Touched], ordered: true, handle }),
      subscription('Widened', { on: isNew ? [Opened, Touched] : Touched, ordered: true, handle }),
    ],
    schedules: [schedule('Tick', { cron: isNew ? '*/7 * * * *' : '0 * * * *', handle })],
    timers: isNew ? [timer('Ring', { of: Ticket, at: () => '2030-01-01T00:30:00Z', handle })] : [],
  });
  return { app: defineApp('desk', { modules: [module] }), Open, Reopen, Handle };
}

test('runs that began on the previous code end on the new, as subscriptions, indexes and schedules change', async () => {
  const { app, Open, Reopen, Handle } = desk('new');
  const results = new Set();
  for (let seed = 1; seed <= 7; seed++) {
    await simulate(app, {
      seed,
      previous: desk('old').app,
      async workload({ dispatch }) {
        await dispatch(Open, { id: 'early' });
        // Only the new code has this command, so the call waits for the deploy.
        expect((await dispatch(Reopen, { id: 'early' })).ok).toBe(true);
        await dispatch(Open, { id: 'late' });
      },
      invariants: {
        async noted({ runOf }) {
          for (const id of ['early', 'late']) results.add((await runOf(Handle, id))?.result);
        },
      },
    });
  }
  expect([...results]).toEqual(expect.arrayContaining(['began on 1, ended on new', 'began on 2, ended on new']));
});

test('a deploy that leaves a run stuck is a violation', async () => {
  const { app, Open } = desk('new', 'renamed');
  const workload = ({ dispatch }) => dispatch(Open, { id: 'early' });
  const seeds = async () => {
    for (let seed = 1; seed <= 10; seed++) await simulate(app, { seed, previous: desk('old').app, workload });
  };
  await expect(seeds()).rejects.toThrow(/After the deploy, Handle "early" is stuck.*no longer reaches the sleep "nap"/);
});
