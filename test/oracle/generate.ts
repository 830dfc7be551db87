// Makes a program, and what happens around its run, from a seed.
import { SeededRandom } from '../../lib/testing/memory/seeded-random.js';
import type { Expression, Operation, Statement, Time, Work } from './program.js';

export interface Case {
  readonly program: Expression;
  /** When the start and each awaited event are committed, in seconds. An event's number is its place here. */
  readonly startAt: number;
  readonly letters: { readonly type: string; readonly at: number }[];
  /** What an operator does, and after how many of the run's commits. If it rests before then, they do it there. */
  readonly stops: { readonly how: 'cancel' | 'terminate'; readonly after: number }[];
  /** Whether an operator discards the dead calls and items that may be discarded. */
  readonly discards: boolean;
}

export const ITEMS = ['a', 'b', 'c', 'd'];
/** From this many tools on, a process keeps a replay alive. */
const LONG_RUN = 64;

interface Place {
  readonly depth: number;
  readonly promises: readonly string[];
  readonly undos: readonly string[];
  readonly isUndo: boolean;
  /** Whether other tools are called together with this one, which a plain wait does not allow. */
  readonly isBeside: boolean;
}

/** @param isFirstRelease leaves out what the first release did not have: `unless`, `terminate`, and the like */
export function generate(seed: number, isFirstRelease = false): Case {
  const chance = new SeededRandom(`program ${seed}`);
  const { pick } = chance;
  const odds = (share: number): true | undefined => chance.odds(share) || undefined;
  // Most programs have no mistake, so that they get far.
  const mistakes = pick([0, 0, 0, 0.03, 0.1]);
  const refusals = pick([0.03, 0.15, 0.3]);
  const waits = pick([0.3, 1, 3]);
  let [ids, budget] = [0, pick([4, 8, 12, 18])];
  const newId = (): string => `n${++ids}`;
  const some = <T>(counts: number[], make: () => T): T[] => Array.from({ length: pick(counts) }, make);
  const weighted = <T>(choices: [number, () => T][]): T => {
    let left = chance.random() * choices.reduce((sum, [weight]) => sum + weight, 0);
    for (const [weight, make] of choices) {
      left -= weight;
      if (left < 0) return make();
    }
    throw new Error('The weights add up to nothing.');
  };
  const time = (): Time => ({ seconds: pick([isFirstRelease ? 0 : -5, 0, 1, 10, 10, 40, 120]), asDate: odds(0.2) });
  const refuses = ({ isUndo }: Place): boolean => chance.odds(isUndo ? mistakes : refusals);

  function operation(place: Place): Operation {
    const [item, label] = [pick(ITEMS), pick([undefined, undefined, 'x', 'y'])];
    const ends = odds(mistakes / 2) ? 'bug' : refuses(place) ? 'refused' : odds(refusals / 2) && 'guard';
    const mayBeRefused = place.isUndo ? 3 * mistakes : 4 * refusals;
    return weighted<Operation>([
      [4, () => ({ op: 'post', book: pick(['p', 'p', 'q']), ends })],
      [1.5, () => ({ op: 'add', item, label: place.isUndo ? undefined : label })],
      [mayBeRefused, () => ({ op: pick(['postAndAdd', 'rename'] as const), item, label })],
      [0.7, () => ({ op: 'removeIfThere', item })],
      [place.isUndo ? 0.3 : 3 * mistakes, () => ({ op: 'remove', item })],
      [1.5, () => ({ op: 'survey' })],
    ]);
  }

  function work(place: Place, mayGoOn: boolean): Work {
    const goesOn = mayGoOn ? odds(0.25) : undefined;
    const isBroken = chance.odds(goesOn && !place.isUndo ? 0.5 : mistakes);
    const ends = isBroken ? 'broken' : refuses(place) ? 'refused' : undefined;
    return { waitSeconds: odds(0.3) && pick([2, 20, 90]), isFlaky: odds(0.1), ends, goesOn, isLimited: odds(0.15) };
  }

  function each(place: Place): Expression {
    const made = work(place, !isFirstRelease);
    const ends = made.goesOn || odds(5 * mistakes) ? made.ends : undefined;
    return { kind: 'each', id: newId(), ...made, ends, item: pick(ITEMS), dispatches: odds(0.2) };
  }

  function wait({ promises }: Place, mayRace: number): Expression {
    const unless = !isFirstRelease && promises.length > 0 && odds(mayRace) ? promises.at(-1) : undefined;
    const events = pick([['Replied'], ['Replied'], ['Replied', 'Poked']]);
    return { kind: 'waitFor', id: newId(), events, timeout: odds(0.8) && time(), onlyEven: odds(0.2), unless };
  }

  function tool(place: Place): Expression {
    budget--;
    return weighted<Expression>([
      [4, () => ({ kind: 'step', id: newId(), ...operation(place) })],
      [4, () => ({ kind: 'call', id: newId(), ...work(place, true) })],
      [1, () => ({ kind: 'emit', id: newId() })],
      [1.5, () => ({ kind: 'sleep', id: newId(), ...time() })],
      [0.8, () => each(place)],
      [place.isBeside ? 5 * mistakes : waits, () => wait(place, 0.4)],
    ]);
  }

  function expression(place: Place): Expression {
    if (budget <= 0 || place.depth > 3 || odds(0.25 + place.depth / 10)) return tool(place);
    const inner = { ...place, depth: place.depth + 1 };
    const [next, beside] = [() => expression(inner), () => expression({ ...inner, isBeside: true })];
    const maybe = (share: number): Expression | undefined => odds(share) && next();
    return weighted<Expression>([
      [
        5,
        () => ({ kind: pick(['all', 'allSettled', 'any', 'race', 'race'] as const), parts: some([2, 2, 3], beside) }),
      ],
      [2, () => ({ kind: pick(['then', 'catch', 'finally'] as const), first: next(), second: next() })],
      [2, () => ({ kind: 'try', first: next(), handler: maybe(0.8), finalizer: maybe(0.3), catchesBugs: odds(0.3) })],
      [0.5, () => ({ kind: 'if', first: next(), second: next() })],
      [0.5, () => ({ kind: 'for', times: 2, first: next() })],
      [0.5, () => ({ kind: 'map', times: pick([2, 3]), first: beside() })],
      [4, () => helper(inner, [1, 2, 3])],
      [0.3, () => ({ kind: 'resolved' })],
      [place.promises.length > 0 ? 2 : 0, () => ({ kind: 'variable', variable: pick(place.promises) })],
    ]);
  }

  function helper(outer: Place, lengths: number[]): Extract<Expression, { kind: 'helper' }> {
    let place = outer;
    const [body, later]: Statement[][] = [[], []];
    const keep = (): void => {
      const [variable, made] = [newId(), expression({ ...place, depth: place.depth + 1, isBeside: true })];
      // Each variable has a promise of its own.
      const first: Expression = ['variable', 'if'].includes(made.kind) ? { kind: 'helper', body: [made] } : made;
      body.push({ kind: 'const', variable, first });
      place = { ...place, promises: [...place.promises, variable] };
      const isRaced = !isFirstRelease && !outer.isBeside && odds(waits / 4);
      body.push(isRaced ? wait(place, 1) : expression({ ...place, isBeside: true }));
      if (!odds(0.1 + 3 * mistakes)) later.push({ kind: 'variable', variable });
    };
    for (let left = pick(lengths); left > 0; left--) {
      if (odds(0.2)) keep();
      else body.push(expression(place));
      if (!place.isUndo && odds(0.35)) {
        const variable = newId();
        body.push({ kind: 'undo', variable, first: expression({ ...place, depth: 2, isUndo: true, isBeside: false }) });
        place = { ...place, undos: [...place.undos, variable] };
      }
      if (!place.isUndo && place.undos.length > 0 && odds(0.08))
        body.push({ kind: 'withdraw', variable: pick(place.undos) });
      if (later.length > 0 && odds(0.3)) body.push(later.pop() as Statement);
    }
    body.push(...later);
    if (odds(mistakes)) body.push({ kind: 'throw', id: newId(), isBug: true });
    else if (refuses(place)) body.push({ kind: 'throw', id: newId() });
    return { kind: 'helper', body };
  }

  const program = helper({ depth: 0, promises: [], undos: [], isUndo: false, isBeside: false }, [1, 2, 3, 4]);
  if (JSON.stringify(program).includes('"each"'))
    for (const item of ITEMS.slice(pick([1, 2, 2])))
      program.body.unshift({ kind: 'step', id: newId(), op: 'add', item });
  if (odds(0.05)) program.body.unshift({ kind: 'for', times: LONG_RUN, first: { kind: 'emit', id: newId() } });
  const moment = (): number => pick([0, 0, 1, 5, 11, 30, 60, 200]);
  const stops = [
    ...some([0, 0, 0, 1], () => 'cancel' as const),
    ...(!isFirstRelease && odds(0.08) ? ['terminate' as const] : []),
  ];
  return {
    program,
    startAt: pick([0, 0, 3]),
    letters: some(JSON.stringify(program).includes('"waitFor"') ? [0, 1, 2, 3, 4] : [0, 0, 0, 1], () => ({
      type: pick(['Replied', 'Replied', 'Poked']),
      at: moment(),
    })),
    stops: stops.map((how) => ({ how, after: pick([1, 2, 3, 4, 6, 9, 1000]) })),
    discards: chance.odds(0.5),
  };
}
