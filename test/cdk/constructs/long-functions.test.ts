import { Stack } from 'aws-cdk-lib';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { LayerVersion } from 'aws-cdk-lib/aws-lambda';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { aggregate, command, defineModule, event, schedule, subscription, timer, workflow } from 'eventspine';
import { EventSpine } from 'eventspine/cdk';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { assembleApp } from '../../../lib/model/app.js';
import { arnOf, entry, inspect, newApp, synth } from '../synth.js';

const Asked = event('out.v1.Asked', z.object({}));
const Job = aggregate('Job', z.object({ at: z.string() }));
const handle = () => {};
const appWith = (parts) => assembleApp('slow', [defineModule('jobs', parts)], [Asked]);
const plain = (timeout) => appWith({ subscriptions: [subscription('Slow', { on: Asked, timeout, handle })] });
const flowOf = (name, callTimeout) => workflow(name, { on: Asked, id: () => 'r', callTimeout, run: async () => {} });
const flow = (callTimeout) => appWith({ workflows: [flowOf('Flow', callTimeout)] });
const sizeOf = ({ fn, mapping, queue }, label) => [
  fn(label).Timeout,
  mapping(label).BatchSize,
  queue(label).VisibilityTimeout,
];

describe('a plain handler', () => {
  test.each([
    ['10m', {}, [660, 1, 810]],
    ['10s', {}, [30, 10, 180]],
    ['10m', { functionDefaults: { timeout: '60s' } }, [660, 1, 810]],
    ['10s', { functionDefaults: { timeout: '5s' } }, [27, 10, 162]],
    ['10m', { subscribers: { Slow: { timeout: '12m', batchSize: 1 } } }, [720, 1, 870]],
  ])('with a timeout of %s and %j gets the timeout, batch and visibility %j', (timeout, props, size) => {
    expect(
      sizeOf(
        synth(() => ({ app: plain(timeout), ...props })),
        'Slow',
      ),
    ).toEqual(size);
  });

  test.each([
    ['10m', { timeout: '10m' }, /needs 660s.*Remove that "timeout" from the CDK app, or raise it to 660s/],
    ['10s', { timeout: '20s' }, /needs 27s/],
    ['10m', { batchSize: 2 }, /Remove "batchSize"/],
  ])('with a timeout of %s refuses %j', (timeout, Slow, error) => {
    expect(() => synth(() => ({ app: plain(timeout), subscribers: { Slow } }))).toThrow(error);
  });

  test('of a schedule or a timer gets a long function too', () => {
    const app = appWith({
      commands: [command('Put', { creates: Job, input: Job.schema, handle: ({ input }) => input })],
      schedules: [schedule('Nightly', { cron: '0 3 * * *', timeout: '14m', handle })],
      timers: [timer('Due', { of: Job, at: ({ state }) => state.at, timeout: '1m', handle })],
    });
    const stack = synth(() => ({ app }));
    expect([sizeOf(stack, 'Nightly'), sizeOf(stack, 'Due')]).toEqual([
      [900, 1, 1050],
      [120, 1, 270],
    ]);
  });
});

describe('a workflow with a long callTimeout', () => {
  const subscribers = { Flow: { timeout: '40s', batchSize: 5, maxConcurrency: 7 } };
  const long = synth(() => ({ app: flow('14m'), subscribers }));
  const { fn, queue, mapping, deadLetters, statements, all } = long;

  test('keeps its function and options for turns, and gets a second for calls', () => {
    expect([sizeOf(long, 'Flow'), sizeOf(long, 'Flow calls')]).toEqual([
      [40, 5, 240],
      [900, 1, 1050],
    ]);
    expect(mapping('Flow calls').ScalingConfig).toEqual({ MaximumConcurrency: 7 });
    expect(deadLetters('Flow calls').id).toBe(deadLetters('Flow').id);
    expect(fn('Flow').DependsOn).toContain(fn('Flow calls').id);
    expect(fn('Flow calls').Environment.Variables).toEqual({
      ...fn('Flow').Environment.Variables,
      EVENTSPINE_QUEUE_URL: { Ref: queue('Flow calls').id },
      EVENTSPINE_VISIBILITY_MS: '1050000',
      EVENTSPINE_TAKES: 'calls',
    });
  });

  test('keeps every logical id that it has without one', () => {
    const before = Object.keys(synth(() => ({ app: flow(undefined), subscribers })).resources);
    expect(Object.keys(long.resources)).toEqual(expect.arrayContaining(before));
  });

  test('has its second queue watched by the sweeper and by an alarm', () => {
    const { id } = queue('Flow calls');
    expect(statements('jobs sweeper').flatMap(({ Resource }) => Resource)).toContainEqual(arnOf({ id }));
    expect(Object.values(fn('jobs sweeper').Environment.Variables)).toContainEqual(arnOf({ id }, 'QueueName'));
    const alarms = all('CloudWatch::Alarm').filter(({ Dimensions = [] }) => JSON.stringify(Dimensions).includes(id));
    // Five attempts of 14 minutes are no cause for an alarm.
    expect(alarms).toMatchObject([{ Threshold: expect.toSatisfy((seconds) => seconds > 5 * 14 * 60) }]);
  });

  test('gives its calls whatever the CDK app gives its function', () => {
    const stack = new Stack(newApp(), 'Test');
    const functionDefaults = { vpc: new Vpc(stack, 'Vpc') };
    const spine = new EventSpine(stack, 'Spine', { app: flow('1m'), entry, functionDefaults });
    const own = spine.system('jobs').subscription('Flow').function;
    new Bucket(stack, 'Bucket').grantPut(own);
    own.addEnvironment('BUCKET', 'files');
    const layer = 'arn:aws:lambda:us-east-1:000000000000:layer:tools:1';
    own.addLayers(LayerVersion.fromLayerVersionArn(stack, 'Layer', layer));
    const { fn, statements } = inspect(stack);
    expect(statements('Flow calls').flatMap(({ Action }) => Action)).toContain('s3:PutObject');
    expect(fn('Flow calls')).toMatchObject({
      Environment: { Variables: { BUCKET: 'files' } },
      Layers: [layer],
      VpcConfig: fn('Flow').VpcConfig,
    });
  });

  test("counts twice towards a module's subscriptions", () => {
    const workflows = Array.from({ length: 18 }, (_, at) => flowOf(`Flow${at}`, '1m'));
    expect(() => synth(() => ({ app: appWith({ workflows }) }))).toThrow(/18 count twice/);
  });
});
