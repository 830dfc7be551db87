import { defineApp, defineModule, subscription } from 'eventspine';
import { expect, test } from 'vitest';
import { Expire, Expired, expiring, Put } from '../../runtime/delivery/timer/holds.js';
import { synth } from '../synth.js';

const module = defineModule('holds', {
  commands: [Put, Expire],
  timers: [expiring()],
  subscriptions: [
    subscription('Plain', { on: Expired, dispatches: [], handle() {} }),
    subscription('Guarded', {
      on: Expired,
      dispatches: [Put],
      handle() {},
      rateLimit: { count: 1, per: '1s' },
      retry: { onFailure: { command: Put, input: () => ({}) } },
    }),
  ],
});
const { all, fn, queue, statements } = synth(() => ({ app: defineApp('app', { modules: [module] }) }));
const keysFor = (label, action) =>
  statements(label)
    .filter(({ Action }) => [Action].flat().includes(`dynamodb:${action}`))
    .flatMap(({ Condition }) => Condition['ForAllValues:StringLike']['dynamodb:LeadingKeys']);
const typesFor = (label) =>
  all('Events::Rule').find(({ Targets }) => Targets[0].Arn['Fn::GetAtt'][0] === queue(label).id).EventPattern[
    'detail-type'
  ];

test('tasks are routed to a timer and to a subscription with a fallback, and to no other', () => {
  expect(typesFor('ExpireHold')).toEqual(['eventspine.task.holds.ExpireHold', 'eventspine.doctor.Probe']);
  expect(typesFor('Guarded')).toContain('eventspine.task.holds.Guarded');
  expect(typesFor('Plain')).toEqual([Expired.name, 'eventspine.doctor.Probe']);
});

test('a subscriber may send to its own queue any number of times', () => {
  expect(fn('ExpireHold').RecursiveLoop).toBe('Allow');
});

test('each role has what its timer, fallback or rate limit needs', () => {
  expect(keysFor('ExpireHold', 'ConditionCheckItem')).toEqual(['A#holds#Hold#*', 'A#holds#Expiry#*']);
  expect(keysFor('Guarded', 'ConditionCheckItem')).toEqual(['D#holds#Guarded#*']);
  expect(keysFor('Guarded', 'PutItem')).toContain('L#holds#Guarded#*');
  expect(keysFor('Plain', 'PutItem')).toEqual(['D#holds#Plain#*']);
  expect(keysFor('holds sweeper', 'BatchGetItem')).toContain('O#eventspine.task.holds.*');
});

test('only a subscriber with a limit reaches its lines, and the sweeper may read them and remove tickets', () => {
  for (const action of ['Query', 'PutItem', 'DeleteItem']) {
    expect(keysFor('Guarded', action)).toContain('Q#holds#Guarded#*');
    expect(keysFor('Plain', action).filter((key) => key.startsWith('Q#'))).toEqual([]);
    expect(keysFor('holds sweeper', action).includes('Q#holds#*')).toBe(action !== 'PutItem');
  }
});
