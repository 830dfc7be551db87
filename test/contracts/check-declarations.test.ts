import { expect, it } from 'vitest';
import * as z from 'zod';
import { aggregate, command, defineApp, defineModule, event, schedule, subscription } from '../../lib/index.js';
import { appWith, change, compare, Empty, handle } from './apps.js';

const allow = () => true;
const state = z.object({ a: z.string() });
const version = (version: number) => ({ version, upgrade: handle });
const mails = (name: string, more = {}) => ({
  mail: { subscriptions: [subscription(name, { on: 'sales.*', handle, ...more })] },
});
const nightly = (name: string, more = {}) => ({
  mail: { schedules: [schedule(name, { cron: '0 3 * * *', handle, ...more })] },
});
const unsubscribed = { mail: { subscriptions: [] } };
const other = defineModule('other', mails('Mail').mail);

it.for([
  ['an event disappears', {}, { event: 'sales.v2.Placed' }, 'event_removed', 'subscription Mail', 'emits'],
  [
    'state changes at the same version',
    { stored: version(2) },
    { stored: version(2), state },
    'state_changed',
    'sales/Order',
    'version: 3',
  ],
  [
    'a version is lowered',
    { stored: version(3) },
    { stored: version(2) },
    'version_lowered',
    'sales/Order',
    'version 3',
  ],
  ['a module is renamed', {}, { module: 'post' }, 'renamed', 'subscription Mail', "post storedAs: 'mail'"],
  ['a module loses its storedAs', { mail: { storedAs: 'post' } }, {}, 'renamed', 'Mail', "storedAs: 'post'"],
  ['an aggregate is renamed', {}, { aggregate: 'Sale' }, 'renamed', 'sales/Order', "Sale storedAs: 'Order'"],
  [
    'an aggregate is replaced',
    {},
    { aggregate: 'Sale', state },
    'aggregate_removed',
    'sales/Order',
    "storedAs: 'Order'",
  ],
  ['a subscription is renamed', {}, mails('Send'), 'renamed', 'subscription Mail', "Send storedAs: 'Mail'"],
  [
    'a second rename takes the wrong storedAs',
    mails('B', { storedAs: 'A' }),
    mails('C', { storedAs: 'B' }),
    'renamed',
    'B',
    "'A'",
  ],
  ['a schedule is renamed', nightly('Tidy'), nightly('Clean'), 'renamed', 'schedule Tidy', "Clean storedAs: 'Tidy'"],
  ['a subscription moves', {}, { ...unsubscribed, modules: [other] }, 'moved', 'Mail', 'retire mail/Mail'],
  ['a route disappears', {}, { route: false }, 'route_removed', 'POST /sales/Place', 'Keep it'],
  [
    'a public route needs a token',
    { route: { auth: 'public', allow } },
    { route: { auth: 'jwt', allow } },
    'auth_stricter',
    'Place',
    'jwt',
  ],
  ['a route takes other credentials', { route: { auth: 'jwt', allow } }, {}, 'auth_stricter', 'Place', 'iam'],
  ['a route gains an allow', {}, { route: { allow } }, 'auth_stricter', 'Place', 'admits'],
] as const)('fails when %s', ([, before, after, code, affected, fix]) => {
  expect(change(before, after)).toMatchObject({
    status: 'breaking',
    findings: [
      {
        level: 'break',
        code,
        affects: expect.arrayContaining([expect.stringContaining(affected)]),
        fix: expect.stringContaining(fix),
      },
    ],
  });
});

it.for([
  ['an event is new', {}, { emits: [event('sales.v1.Paid', state)] }],
  ['a route is new', { route: false }, {}],
  ['a module is new', {}, { modules: [defineModule('other', mails('Other').mail)] }],
  ['state changes with a raised version', {}, { state, stored: version(2) }],
  ['a module is renamed with storedAs', {}, { module: 'post', mail: { storedAs: 'mail' } }],
  ['an aggregate is renamed with storedAs', {}, { aggregate: 'Sale', stored: { storedAs: 'Order' } }],
  ['a subscription is renamed with storedAs', {}, mails('Send', { storedAs: 'Mail' })],
  ['a schedule is renamed with storedAs', nightly('Tidy'), nightly('Clean', { storedAs: 'Tidy' })],
] as const)('passes, and says that the snapshot is behind, when %s', ([, before, after]) => {
  expect(change(before, after)).toEqual({ status: 'behind', findings: [] });
});

it.for([
  ['a subscription is removed', {}, unsubscribed, 'note', 'eventspine retire mail/Mail'],
  ['a schedule is removed', nightly('Tidy'), {}, 'note', 'eventspine retire mail/Tidy'],
  ['a state field is removed', { state }, {}, 'warning', 'version: 2'],
  ['a route becomes public', {}, { route: { auth: 'public', allow } }, 'warning', 'anyone'],
] as const)('passes with advice when %s', ([, before, after, level, fix]) => {
  expect(change(before, after)).toMatchObject({
    status: 'behind',
    findings: [{ level, fix: expect.stringContaining(fix) }],
  });
});

it('fails when a module goes together with a subscription, and passes when it goes after it', () => {
  const withOther = (parts) => ({ modules: [defineModule('other', parts)] });
  const { status, findings } = change(withOther(mails('Other').mail), {});
  expect([status, findings[0]]).toMatchObject([
    'breaking',
    { code: 'module_removed', fix: expect.stringContaining('eventspine retire other/Other') },
  ]);
  expect(change(withOther({}), {})).toEqual({ status: 'behind', findings: [] });
});

it('sees no change in the order of modules or in a doc', () => {
  const modules = appWith(mails('Mail', { doc: 'Mails.' })).modules.toReversed();

  expect(compare(appWith(), defineApp('app', { modules }))).toEqual({ status: 'current', findings: [] });
});

it('warns once of a cycle of subscriptions', () => {
  const [Ping, Pong] = [event('a.v1.Ping', Empty), event('b.v1.Pong', Empty)];
  const player = (name: string, on: typeof Ping | typeof Pong, emitted: typeof on) => {
    const Hit = command('Hit', {
      creates: aggregate('Ball', Empty),
      input: Empty,
      emits: [emitted],
      handle: () => ({}),
    });
    return defineModule(name, {
      commands: [Hit],
      subscriptions: [subscription(name.toUpperCase(), { on, command: Hit })],
    });
  };
  const app = defineApp('game', { modules: [player('a', Pong, Ping), player('b', Ping, Pong)] });

  expect(compare(app, app)).toMatchObject({
    status: 'current',
    findings: [
      { level: 'warning', message: 'Subscriptions may form a cycle: b.v1.Pong -> A -> a.v1.Ping -> B -> b.v1.Pong.' },
    ],
  });
});
