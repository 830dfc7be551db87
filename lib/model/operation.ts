import type { Command } from './command.js';
import type { DeepReadonly, InputOf } from './inference.js';
import type { UseCase } from './use-case.js';

/** What can be called, and commits in one transaction. */
export type Operation = Command | UseCase;

export type InputTo<O extends Operation> = DeepReadonly<InputOf<O['input']>>;

/** The same as over HTTP. */
export type AnswerOf<O extends Operation> = O extends { readonly run: (context: never) => infer Result }
  ? { readonly result: Awaited<Result> }
  : { readonly id: string; readonly version: number };
