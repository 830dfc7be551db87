import type { Caller } from '../model/caller.js';
import type { Module } from '../model/module.js';
import type { Operation } from '../model/operation.js';
import { aggregateRef } from './aggregates.js';
import type { AggregateRef } from './records.js';
import { parseInput, runCommand, type Scope } from './run-command.js';
import { runUseCase } from './run-use-case.js';

/** Stages a command or use case, and returns its answer as JSON. */
export async function runOperation(scope: Scope, operation: Operation, input: unknown): Promise<string> {
  if (operation.kind === 'useCase') return `{"result":${await runUseCase(scope, operation, input)}}`;
  const { id, version } = await runCommand(scope, operation, input);
  return JSON.stringify({ id, version });
}

/** The aggregate that a call will load, where its input alone tells that. */
export async function targetOf(
  module: Module,
  operation: Operation,
  rawInput: unknown,
  caller: Caller,
): Promise<AggregateRef | undefined> {
  if (operation.kind === 'useCase' || !operation.id) return undefined;
  const input = await parseInput(operation, rawInput);
  return aggregateRef(module, operation.aggregate, operation.id({ input, caller }));
}
