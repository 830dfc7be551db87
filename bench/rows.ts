import type { Wire } from './wire.js';

export interface Row {
  readonly name: string;
  readonly value: number;
  readonly target: string;
  readonly met: boolean;
  /** The quartiles, where the value is a median. */
  readonly spread?: string;
}

/** `folder` is for its files, and is removed at the end. */
export type Section = (wire: Wire, folder: string) => AsyncGenerator<Row>;

const COMPARISONS = {
  '=': (value: number, bound: number): boolean => value === bound,
  '<': (value: number, bound: number): boolean => value < bound,
  '<=': (value: number, bound: number): boolean => value <= bound,
  '>=': (value: number, bound: number): boolean => value >= bound,
};

type Target = readonly [keyof typeof COMPARISONS, number];

/** The target of a row that only gives context. */
export const STATED = 'stated';

export function quantile(values: readonly number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (sorted.length - 1) * share;
  return ((sorted[Math.floor(at)] ?? Number.NaN) + (sorted[Math.ceil(at)] ?? Number.NaN)) / 2;
}

const rounded = (value: number): number => (value >= 100 ? Math.round(value) : Number(value.toPrecision(3)));

/** Of several samples it takes the median. */
export function row(name: string, samples: number | readonly number[], ...target: Target | []): Row {
  const value = quantile([samples].flat(), 0.5);
  return {
    name,
    value: rounded(value),
    target: target.join(' ') || STATED,
    met: target.length === 0 || COMPARISONS[target[0]](value, target[1]),
    ...(typeof samples !== 'number' && {
      spread: [0.25, 0.75].map((at) => rounded(quantile(samples, at))).join(' to '),
    }),
  };
}

/** Pairs the samples of each round, so that a slow moment of the machine falls on both sides. */
export function ratios(above: readonly number[], below: readonly number[]): number[] {
  return above.map((value, round) => value / (below[round] ?? Number.NaN));
}

/** Takes a sample of each in every round, and a different one goes first each time. */
export async function inTurns<Name extends string, Sample>(
  rounds: number,
  takers: Record<Name, () => Promise<Sample>>,
): Promise<Record<Name, Sample[]>> {
  const all = Object.entries<() => Promise<Sample>>(takers).map(([name, take]) => ({
    name,
    take,
    got: [] as Sample[],
  }));
  for (let round = 0; round < rounds; round++) {
    const first = round % all.length;
    for (const { take, got } of [...all.slice(first), ...all.slice(0, first)]) got.push(await take());
  }
  return Object.fromEntries(all.map(({ name, got }) => [name, got])) as Record<Name, Sample[]>;
}
