// Lists, unique values, queries and outputs in `eventspine check` and in the OpenAPI document.
import { aggregate, command, defineApp, defineModule, expose, query, reject, timer } from 'eventspine';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { checkApp } from '../../lib/contracts/check.js';
import { mermaidOf } from '../../lib/contracts/mermaid.js';
import { openApiOf } from '../../lib/contracts/openapi.js';
import { snapshotOf } from '../../lib/contracts/snapshot.js';
import { router } from '../../lib/http/router.js';
import { TEST_CALLER, toHttpRequest } from '../../lib/testing/calls.js';
import { club, INDEXES } from '../runtime/state/club.js';
import { startVirtual } from '../support/virtual.js';

const { byRank, byId } = INDEXES.lists;
const appOf = (...args) => defineApp('app', { modules: [club(...args).module] });
const findings = (before, after) =>
  checkApp(after, JSON.parse(JSON.stringify(snapshotOf(before)))).findings.map(({ level, code }) => `${level} ${code}`);
const hidden = () => ({ http: [] });
const asking =
  (output, input = z.object({})) =>
  () => {
    const Ask = query('Ask', { input, output, rejects: ['closed'], run: () => ({}) });
    return { queries: [Ask], http: [expose(Ask)] };
  };
const timed =
  (version: number) =>
  ({ Member }) => ({ timers: [timer('Due', { of: Member, at() {}, version, handle() {} })] });
const viewing =
  (output) =>
  ({ Member, Put }) => ({ http: [expose(Put), expose(Member, { view: () => ({}), output })] });
const reshaped = { version: 2, upgrade: ({ state }) => state };
const [name, note] = [z.string(), z.string().optional()];

test.each([
  ['nothing', appOf(), appOf(), []],
  ['a new list', appOf({}), appOf({ lists: { byRank } }), ['note index_building']],
  ['a new unique value', appOf({}), appOf({ unique: INDEXES.unique }), ['warning index_building']],
  ["a timer's version", appOf({}, timed(1)), appOf({}, timed(2)), ['note index_building']],
  ['a reshaped state with no index', appOf({}), appOf(reshaped), []],
  [
    'a reshaped state whose list, unique value and timer keep their versions',
    appOf({ lists: { byRank }, unique: INDEXES.unique }, timed(1)),
    appOf({ lists: { byRank }, unique: INDEXES.unique, ...reshaped }, timed(1)),
    ['warning index_checking', 'note index_checking', 'note index_checking'],
  ],
  [
    'a reshaped state whose timer is indexed again',
    appOf({}, timed(1)),
    appOf(reshaped, timed(2)),
    ['note index_building'],
  ],
  ['a list that callers read', appOf({ lists: { byRank, byId } }), appOf({ lists: { byId } }), ['break index_removed']],
  ['a new listBy', appOf({}), appOf({ listBy: 'team' }), ['note index_building']],
  ['a listBy that stays', appOf({ listBy: 'team' }), appOf({ listBy: 'team' }), []],
  ['a listBy of another field', appOf({ listBy: 'team' }), appOf({ listBy: 'note' }), ['break list_changed']],
  ['a listBy that becomes a function', appOf({ listBy: 'team' }), appOf({ listBy: byId.by }), ['warning list_changed']],
  [
    'a listBy that callers read',
    appOf({ listBy: 'team', lists: { byId } }),
    appOf({ lists: { byId } }),
    ['break index_removed'],
  ],
  ['a sort less', appOf({ lists: { byRank } }), appOf({ lists: { byRank: byId } }), ['break list_changed']],
  ['a sort more', appOf({ lists: { byId } }), appOf({ lists: { byId: byRank } }), ['warning list_changed']],
  ['a private list', appOf({ lists: { byRank } }, hidden), appOf({}, hidden), ['warning index_removed']],
  ['a field more in an output', appOf({}, asking(z.object({ name }))), appOf({}, asking(z.object({ name, note }))), []],
  [
    'a field less in an output',
    appOf({}, asking(z.object({ name }))),
    appOf({}, asking(z.object({}))),
    ['break output_changed'],
  ],
  [
    "a query's parameter less",
    appOf({}, asking(name, z.object({ note }))),
    appOf({}, asking(name)),
    ['break input_stricter'],
  ],
  [
    'a view that retypes a field',
    appOf({}),
    appOf({}, viewing(z.object({ rank: name }))),
    ['warning output_unchecked'],
  ],
  ['a view that is removed', appOf({}, viewing(z.object({ label: name }))), appOf({}), ['warning output_unchecked']],
  ["a query's input", appOf({}, asking(name)), appOf({}, asking(name, z.object({ name }))), ['break input_stricter']],
])('check: %s', (_, before, after, expected) => {
  expect(findings(before, after)).toEqual(expected);
});

test('check warns the callers of an aggregate whose upgrade retypes a field', () => {
  const exposing = (schema, options?) => {
    const Card = aggregate('Card', z.object({ rank: schema }), options);
    const Add = command('Add', { creates: Card, input: z.object({}), handle() {} });
    return defineApp('app', { modules: [defineModule('m', { commands: [Add], http: [expose(Card)] })] });
  };
  expect(findings(exposing(z.int()), exposing(name, reshaped))).toEqual(['warning output_unchecked']);
});

test('OpenAPI claims no schema for a view that declares none', () => {
  const app = appOf({}, ({ Member }) => ({ http: [expose(Member, { view: () => 1 })] }));
  const { schema } = openApiOf(app, '1').document.paths['/club/Member/{id}'].get.responses[200].content[
    'application/json'
  ];
  expect(Object.keys(schema.properties.state)).toEqual(['description']);
});

test('the indexer is in no contract', () => {
  expect(JSON.stringify([snapshotOf(appOf()), mermaidOf(appOf())])).not.toContain('indexer');
});

test('OpenAPI has the parameters of lists and queries, their outputs and their rejections', () => {
  const parametersOf = ({ parameters }) => parameters.map((one) => `${one.name}${one.required ? '' : '?'}`);
  const list = openApiOf(appOf(), '1').document.paths['/club/Member'].get;
  expect(parametersOf(list)).toEqual(['by', 'list', 'from?', 'to?', 'order?', 'cursor?', 'limit?']);
  const input = z.object({ name, size: z.int().meta({ id: 'Size' }).optional() });
  const { paths, components } = openApiOf(appOf({}, asking(z.object({ name }), input)), '1').document;
  const { get } = paths['/club/Ask'];
  expect([
    parametersOf(get),
    get.responses[422].content['application/problem+json'].schema.properties.code.enum,
  ]).toEqual([['name', 'size?'], ['closed']]);
  expect(components.schemas['club.Ask.output']).toMatchObject({ required: ['name'] });
  const references = JSON.stringify({ paths, components }).match(/(?<="\$ref":")[^"]+/g);
  expect(references.filter((ref) => !(ref.replace('#/components/schemas/', '') in components.schemas))).toEqual([]);
});

test('a rejection that "rejects" lacks still reaches the caller, and is logged', async () => {
  const { module } = club({}, ({ Member }) => {
    const guard = ({ input }) => reject(input, 'No.');
    const Try = command('Try', { creates: Member, input: z.string(), rejects: ['known'], guard, handle() {} });
    return { commands: [Try], useCases: [], http: [expose(Try)] };
  });
  const app = startVirtual(module);
  const post = (code: string) =>
    app.run(
      router(
        app.runtime,
        module,
      )({ ...toHttpRequest(app.runtime, 'POST /club/Try', {}, `"${code}"`), caller: TEST_CALLER }),
    );
  expect([(await post('known')).statusCode, (await post('other')).statusCode]).toEqual([422, 422]);
  expect(app.logs).toMatchObject([{ level: 'warn', message: expect.stringContaining('"other"') }]);
});
