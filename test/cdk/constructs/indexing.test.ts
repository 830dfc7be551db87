import { Duration, Stack } from 'aws-cdk-lib';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { defineApp, defineModule } from 'eventspine';
import { EventSpine } from 'eventspine/cdk';
import { expect, test } from 'vitest';
import { club } from '../../runtime/state/club.js';
import { arn, isAllowed, policiesOf } from '../../support/iam.js';
import { entry, inspect, newApp } from '../synth.js';

const modules = [club().module, club({}, undefined, 'plain').module, defineModule('empty', {})];
const stack = new Stack(newApp(), 'Test');
const spine = new EventSpine(stack, 'Spine', { app: defineApp('app', { modules }), entry, retention: 'forever' });
const code = Code.fromInline('-');
spine.grantDispatch(
  new LambdaFunction(stack, 'Own', {
    runtime: Runtime.NODEJS_24_X,
    handler: 'a.b',
    code,
    timeout: Duration.minutes(5),
  }),
);
const { resources, all, one, fn, mapping } = inspect(stack);
const table = arn('dynamodb', `table/${one('DynamoDB::Table').id}`);
const may = (label: string, action: string, key?: string, context?) =>
  isAllowed(
    policiesOf(resources, fn(label).Role['Fn::GetAtt'][0]),
    `dynamodb:${action}`,
    table,
    key ? [key] : [],
    context,
  );

test('only a module with an index has an indexer, and its alarm', () => {
  expect(all('Lambda::EventSourceMapping').filter(({ ScalingConfig }) => ScalingConfig)).toEqual([
    mapping('club.indexer'),
  ]);
  expect(all('CloudWatch::Alarm').filter(({ MetricName }) => MetricName === 'StalledIndexAge')).toMatchObject([
    { Dimensions: expect.arrayContaining([{ Name: 'subject', Value: 'club' }]), TreatMissingData: 'breaching' },
  ]);
});

test('the sweeper is updated after every writer, and waits for the longest of their timeouts', () => {
  const own = one('Lambda::Function', ({ id }) => id.startsWith('Own'));
  expect(fn('club sweeper').DependsOn).toEqual(
    expect.arrayContaining([fn('club api').id, fn('club.indexer').id, own.id]),
  );
  expect(fn('club sweeper').Environment.Variables.EVENTSPINE_OLD_CODE_MS).toBe('300000');
  expect(fn('plain sweeper').DependsOn).not.toContain(own.id);
});

test('only the sweeper that needs it may scan, and only for keys', () => {
  const keys = { 'dynamodb:Select': 'SPECIFIC_ATTRIBUTES', 'dynamodb:Attributes': ['pk', 'sk'] };
  expect([
    may('club sweeper', 'Scan', undefined, keys),
    may('club sweeper', 'Scan', undefined, { ...keys, 'dynamodb:Attributes': ['pk', 'state'] }),
    may('club sweeper', 'Scan', undefined, { 'dynamodb:Select': 'ALL_ATTRIBUTES' }),
    may('club sweeper', 'Scan'),
    may('plain sweeper', 'Scan', undefined, keys),
    may('club.indexer', 'Scan', undefined, keys),
  ]).toEqual([true, false, false, false, false, false]);
});

test.each([
  ['club api', 'PutItem', 'U#club#Member#name#0', true],
  ['club api', 'Query', 'E#club#Member#byRank#t', true],
  ['club api', 'PutItem', 'M#club', false],
  ['club api', 'DeleteItem', 'A#club#Member#a', false],
  ['club.indexer', 'PutItem', 'A#club#Member#a', true],
  ['club.indexer', 'PutItem', 'M#club', true],
  ['club.indexer', 'PutItem', 'M#plain', false],
  ['club.indexer', 'PutItem', 'O#club.v1.Any#0', false],
  ['plain api', 'Query', 'E#club#Member#byRank#t', false],
  ['plain api', 'DeleteItem', 'E#plain#Member#byRank#t', true],
  ['empty sweeper', 'DeleteItem', 'M#empty', true],
  ['empty sweeper', 'Query', 'M#club', false],
])('%s, %s on %s: %s', (label, action, key, expected) => {
  expect(may(label, action, key)).toBe(expected);
});

test('"forever" is a retention that every release can read', () => {
  expect(Number(fn('club api').Environment.Variables.EVENTSPINE_RETENTION_MS)).toBe(1000 * 365 * 86_400_000);
});
