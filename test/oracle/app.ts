// The app in which the engine runs programs. The ids of a run's aggregates begin with the run's own.
import {
  aggregate,
  command,
  correlate,
  defineApp,
  defineModule,
  event,
  isRefusal,
  reject,
  retryLater,
  useCase,
  workflow,
} from 'eventspine';
import type { Inspector } from 'eventspine/testing';
import * as z from 'zod';
import { type Behaviour, type Expression, execute, idOfChild, rootOf, type Tools, type Work } from './program.js';
import type { Seen, Timeline } from './timeline.js';

/** What the app knows of a family of runs, outside of its table. */
export interface Subject {
  readonly program: Expression;
  /** The programs of the children, by the ids of their nodes. */
  readonly programs: Map<string, Expression>;
  readonly timeline: Timeline;
  /** How often each call and item has run. */
  readonly tries: Map<string, number>;
}

const subjects = new Map<string, Subject>();

export const subjectOf = (run: string): Subject => subjects.get(rootOf(run)) as Subject;

/** @param programs by the ids of the root runs. They replace all earlier ones. */
export function setPrograms(programs: [string, Expression][]): void {
  subjects.clear();
  for (const [id, program] of programs)
    subjects.set(id, { program, programs: new Map(), timeline: [], tries: new Map() });
}

const Letter = z.object({ run: z.string(), number: z.int() });
const [Started, Replied, Poked] = ['Started', 'Replied', 'Poked'].map((name) => event(`oracle.v1.${name}`, Letter));
const EVENTS = { Started, Replied, Poked };
const Posted = event('oracle.v1.Posted', z.object({ run: z.string(), line: z.string() }));

const Book = aggregate('Book', z.object({ lines: z.array(z.string()) }));
const Item = aggregate('Item', z.object({ run: z.string(), label: z.string().optional() }), {
  lists: { byRun: { by: ({ state }) => state.run } },
  unique: { label: ({ state }) => state.label && `${state.run} ${state.label}` },
});

const text = z.string().optional();
const input = z.object({ run: z.string(), line: text, book: text, ends: text, item: text, label: text });
const ofBook = { upserts: Book, input, id: ({ input }) => `${input.run} ${input.book}` };
const ofItem = { input, id: ({ input }) => `${input.run} ${input.item}` };
const labelled = ({ input: { run, label } }) => ({ run, label });

const Note = command('Note', {
  ...ofBook,
  handle: ({ input, state }) => ({ lines: [...(state?.lines ?? []), input.line] }),
});
const Post = command('Post', {
  ...ofBook,
  guard: ({ input }) => input.ends !== 'guard',
  emits: [Posted],
  handle({ input: { run, line, ends }, state, emit }) {
    emit(Posted, { run, line });
    if (ends) throw ends === 'bug' ? new Error('a bug in a step') : reject('refused', 'It is refused.');
    return { lines: [...(state?.lines ?? []), line] };
  },
});
const Add = command('Add', { creates: Item, ...ofItem, handle: labelled });
const Label = command('Label', { updates: Item, ...ofItem, handle: labelled });
const Remove = command('Remove', { deletes: Item, ...ofItem });
const briefly = ({ id, version }) => ({ id, version });
const USE_CASES = {
  async postAndAdd({ input, step }) {
    await step(Post, { ...input, book: 'p' });
    return briefly(await step(Add, input));
  },
  async rename({ input, read, step }) {
    if (!(await read(Item, ofItem.id({ input })))) throw reject('refused', 'It is refused.');
    return briefly(await step(Label, input));
  },
  removeIfThere: async ({ input, read, step }) =>
    (await read(Item, ofItem.id({ input }))) && briefly(await step(Remove, input)),
  survey: async ({ input: { run }, list, find, read }) => ({
    items: (await list(Item, { list: 'byRun', by: run })).items.map(({ id, version }) => `${id} ${version}`),
    owner: (await find(Item, { label: `${run} x` }))?.id,
    book: (await read(Book, `${run} p`))?.version,
  }),
};
const useCases = Object.fromEntries(
  Object.entries(USE_CASES).map(([op, run]) => [op, useCase(op[0].toUpperCase() + op.slice(1), { input, run })]),
);
const OPERATIONS = { post: Post, add: Add, remove: Remove, ...useCases };

export const Send = command('Send', {
  creates: aggregate('Letter', Letter),
  input: Letter.extend({ type: z.string() }),
  emits: [Started, Replied, Poked],
  handle({ input: { type, ...letter }, emit }) {
    emit(EVENTS[type], letter);
    return letter;
  },
});

function toolsOf({ id: run, step, emit, call, each, sleep, waitFor, child, progress, undo, now }): Tools {
  const subject = subjectOf(run);
  const behave = (name: string, { waitSeconds, isFlaky, ends }: Behaviour): void => {
    const tries = (subject.tries.get(`${run} ${name}`) ?? 0) + 1;
    subject.tries.set(`${run} ${name}`, tries);
    if (waitSeconds && tries === 1) throw retryLater('It is slow.', { after: `${waitSeconds}s` });
    if (isFlaky && tries === (waitSeconds ? 2 : 1)) throw new Error(`"${name}" is flaky.`);
    if (ends) throw ends === 'broken' ? new Error(`"${name}" is broken.`) : reject('refused', `"${name}" is refused.`);
  };
  const optionsOf = ({ goesOn, isLimited }: Work, onFailure: string) => ({
    ...(goesOn && { onFailure }),
    ...(isLimited && { rateLimit: { count: 1, per: '15s', key: run } }),
  });
  return {
    step: (name, operation, seen) =>
      step(name, OPERATIONS[operation.op], { ...operation, run, line: `${name} ${seen}` }),
    emit: (name, seen) => emit(name, Posted, { run, line: `${name} ${seen}` }),
    call(name, work, seen) {
      const fn = ({ idempotencyKey: key }) => {
        subject.timeline.push({ kind: 'attempt', run, name, key, seen });
        behave(name, work);
        return `${name} ${seen}`;
      };
      return call(name, fn, optionsOf(work, 'throw'));
    },
    each(name, work, seen) {
      const fn = async ({ item: { id }, idempotencyKey: key, dispatch }) => {
        const item = id.slice(run.length + 1);
        subject.timeline.push({ kind: 'attempt', run, name, item, key, seen });
        if (work.dispatches) await dispatch(Note, { run, book: 'dispatched', line: `${name} ${item}` });
        if (item === work.item) behave(name, work);
      };
      return each(name, Item, { list: 'byRun', by: run }, fn, optionsOf(work, 'continue'));
    },
    sleep,
    waitFor: (name, { events, onlyEven }, timeout, unless) =>
      waitFor(
        name,
        events.map((type) => EVENTS[type]),
        { timeout, where: onlyEven && (({ event }) => event.number % 2 === 0), ...(unless && { unless }) },
      ),
    child(name, node, seen) {
      subject.programs.set(node.id, node.program);
      return child(name, Child, { run: idOfChild(run, name, node), node: node.id, seen: node.isMisfit ? 'no' : seen });
    },
    progress: (seen) => progress({ seen }),
    undo,
    now,
    refusal: (code) => reject(code, 'It is refused.'),
    isRefusal,
  };
}

const untaken = {
  command: Note,
  input: ({ event }) => ({ ...event, book: 'untaken', line: `untaken ${event.number}` }),
};
export const workflowOf = (run: string) => (run === rootOf(run) ? Root : Child);

function optionsFor(name: string) {
  const id = ({ event }) => (workflowOf(event.run).name === name ? event.run : undefined);
  return {
    awaits: [correlate(Replied, id, { untaken }), correlate(Poked, id)],
    emits: [Posted],
    retry: { maxAttempts: 3 },
  };
}

const Root = workflow('Root', {
  ...optionsFor('Root'),
  on: Started,
  id: ({ event }) => event.run,
  run: (tools) => execute(subjectOf(tools.id).program, toolsOf(tools)),
});
const Child = workflow('Child', {
  ...optionsFor('Child'),
  input: z.object({ run: z.string(), node: z.string(), seen: z.int() }),
  id: ({ input }) => input.run,
  progress: z.object({ seen: z.int() }),
  run: (tools) => execute(subjectOf(tools.id).programs.get(tools.input.node), toolsOf(tools), tools.input.seen),
});

const commands = [Send, Note, Post, Add, Label, Remove];
export const app = defineApp('oracle', {
  modules: [defineModule('oracle', { commands, useCases: Object.values(useCases), workflows: [Root, Child] })],
});

export async function readEffects(
  { read, list, runOf }: Inspector,
  run: string,
): Promise<Pick<Seen, 'run' | 'aggregates' | 'untaken' | 'dispatched'>> {
  const names = ['p', 'q', 'untaken', 'dispatched'];
  const [p, q, untaken, dispatched] = await Promise.all(names.map((book) => read(Book, `${run} ${book}`)));
  const { items } = await list(Item, { list: 'byRun', by: run });
  const rows = (found, field: string) =>
    found.filter(Boolean).map(({ id, version, state }) => [id.slice(run.length + 1), version, state[field]]);
  return {
    run: (await runOf(workflowOf(run), run)) ?? { status: 'unstarted' },
    aggregates: { books: rows([p, q], 'lines'), items: rows(items, 'label') },
    untaken: untaken?.state.lines ?? [],
    dispatched: dispatched?.state.lines ?? [],
  };
}
