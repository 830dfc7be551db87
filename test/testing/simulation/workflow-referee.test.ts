import { expect, it } from 'vitest';
import { WorkflowReferee } from '../../../lib/testing/simulation/workflow-referee.js';

const STEP = { name: 's', kind: 'step', began: 0, order: 1 };
const EVENT = { meta: { id: 'e' }, data: {} };

it.for([
  ['only posts an event', { tools: [STEP], mailbox: [EVENT] }, []],
  ['begins a tool', { tools: [STEP, { name: 'c', kind: 'call', began: 0 }], mailbox: [] }, ['replay']],
])('judges a replay that differs only if the commit rests on it: one that %s', ([, later, expected]) => {
  const violations = [];
  const referee = new WorkflowReferee({
    world: { store: { observers: [] } },
    violate: (rule) => violations.push(rule),
  });
  const commit = (records, input: string) => {
    const ref = { module: 'flows', aggregate: 'run.Flow', id: 'r' };
    const next = { state: JSON.stringify({ status: 'running', hops: 0, ...records }) };
    const transaction = { writes: [{ kind: 'aggregate', ref, next }] };
    referee.committed(transaction, new Map([['s', input]]));
    referee.transaction(transaction);
  };
  commit({ tools: [STEP], mailbox: [] }, 'as committed');
  commit(later, 'as in a try that lost a conflict');
  expect(violations).toEqual(expected);
});
