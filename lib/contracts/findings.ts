import type { Misfit } from './misfits.js';

export interface Finding {
  /** Only a break fails the check. */
  readonly level: 'break' | 'warning' | 'note';
  readonly code: string;
  readonly message: string;
  readonly affects: readonly string[];
  readonly fix: string;
}

export function sentenceOf({ path, problem }: Misfit): string {
  return `${path ? `"${path}"` : 'the value'} ${problem}`;
}

export function named<T extends { readonly name: string }>(among: readonly T[], name: string): T | undefined {
  return among.find((one) => one.name === name);
}
