// The parts of the scenario that have workflows.
import { deepEqual, ok } from 'node:assert/strict';
import { correlate, webhook, workflow } from 'eventspine';
import { Begun, id, Line, markOf, note, Paid } from './books.js';

/** An operator may cancel any run, and its lines are then not judged. */
async function hasCompleted({ runOf, tenant }, Flow, result: unknown = markOf(tenant)) {
  const run = await runOf(Flow, 'x');
  ok(['completed', 'cancelled'].includes(run.status), `${Flow.name} is ${run.status}`);
  if (run.status === 'completed') deepEqual(run.result, result);
  return run.status === 'completed';
}

export const WORKFLOW_PARTS = {
  /** Its call's result is too long for the run's item, so its log has pages. */
  calls({ Account, Note, Write }) {
    const Flow = workflow('Flow', {
      on: Begun,
      id: ({ event }) => event.id,
      async run({ call, step, sleep }) {
        const marks = await call('read', async ({ read }) => Array(100).fill((await read(Account, 'y')).state.mark));
        await sleep('pause', '20s');
        await step('note', Note, note('flow', marks[99]));
        return marks[0];
      },
    });
    return {
      declares: { workflows: [Flow] },
      act: ({ dispatch, mark }) => dispatch(Write, { ...note('flow', mark), count: 1 }),
      lines: async (app) => ((await hasCompleted(app, Flow)) ? ['flow'] : []),
      mayLeave: ['flow'],
    };
  },

  children({ Note }) {
    const Child = workflow('Child', {
      input: Line,
      id,
      run: async ({ input, step }) => step('note', Note, input).then(() => input.mark),
    });
    const Parent = workflow('Parent', { input: Line, id, run: ({ input, child }) => child('child', Child, input) });
    return {
      declares: { workflows: [Parent, Child] },
      act: async ({ start, mark }) => ok((await start(Parent, note('child', mark))).ok),
      async lines(app) {
        if ((await app.runOf(Child, 'x'))?.status === 'cancelled') return [];
        return (await hasCompleted(app, Parent)) ? ['child'] : [];
      },
      mayLeave: ['child'],
    };
  },

  each({ Account, Note }) {
    const Walk = workflow('Walk', {
      input: Line,
      id,
      async run({ input, each }) {
        await each('all', Account, { list: 'all', by: 'all' }, ({ item, dispatch }) =>
          dispatch(Note, note(`item ${item.id}`, item.state.mark)),
        );
        return input.mark;
      },
    });
    return {
      declares: { workflows: [Walk] },
      act: ({ start, mark }) => start(Walk, note('', mark)),
      lines: async (app) => ((await hasCompleted(app, Walk)) ? ['item x', 'item y'] : []),
      mayLeave: ['item x', 'item y'],
    };
  },

  webhooks() {
    const Bank = webhook('bank', {
      secret: 'bank',
      verify: () => true,
      emits: [Paid],
      toEvents: ({ body, emit }) => emit(Paid, body.data, { tenant: body.tenant }),
    });
    const Wait = workflow('Wait', {
      input: Line,
      id,
      awaits: [correlate(Paid, ({ event }) => event.id)],
      run: async ({ waitFor }) => (await waitFor('paid', Paid)).event.mark,
    });
    return {
      declares: { webhooks: [Bank], workflows: [Wait] },
      async act({ start, postWebhook, wait, tenant, mark }) {
        await start(Wait, note('', mark));
        await wait('2m');
        await postWebhook('bank', { tenant, data: note('paid', mark) });
      },
      lines: async (app) => hasCompleted(app, Wait).then(() => []),
    };
  },
};
