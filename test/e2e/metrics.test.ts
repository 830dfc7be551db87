// CloudWatch does not run here, so the template's alarms are held against the lines that the real bundles print.
import { PutItemCommand, ScanCommand } from '@aws-sdk/client-dynamodb';
import { GetQueueAttributesCommand } from '@aws-sdk/client-sqs';
import { v7 } from 'uuid';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { deliveryKey } from '../../lib/aws/keys.js';
import { METRICS_NAMESPACE } from '../../lib/aws/settings.js';
import { awsReply, eventually, type Stack, startStack } from '../support/stack.js';

interface Alarm {
  id: string;
  Namespace: string;
  MetricName: string;
  Dimensions: { Name: string; Value: unknown }[];
  Threshold: number;
}
type Emf = { CloudWatchMetrics: { Namespace: string; Dimensions: string[][]; Metrics: { Name: string }[] }[] };

let stack: Stack;
let alarms: Alarm[];
beforeAll(async () => {
  stack = await startStack('test/cdk/fixture/watched-cdk.ts', { sweepGraceMs: 2000 });
  alarms = Object.entries(stack.template.Resources ?? {})
    .filter(([, { Type }]) => Type === 'AWS::CloudWatch::Alarm')
    .map(([id, { Properties }]) => ({ id, ...Properties }) as Alarm);
});
afterAll(() => stack?.stop());

const alarm = (name: RegExp) => alarms.find(({ id }) => name.test(id)) ?? expect.unreachable(`no alarm ${name}`);

/** CloudWatch matches only on the very same set of dimensions. */
function valuesFor({ Namespace, MetricName, Dimensions }: Alarm) {
  const wanted = String(Dimensions.map(({ Name }) => Name).sort());
  const declares = (directive: Emf['CloudWatchMetrics'][number]) =>
    directive.Namespace === Namespace &&
    directive.Metrics.some(({ Name }) => Name === MetricName) &&
    directive.Dimensions.some((names) => String(names.toSorted()) === wanted);
  return stack.metrics
    .filter((line) => (line._aws as Emf).CloudWatchMetrics.some(declares))
    .filter((line) => Dimensions.every(({ Name, Value }) => line[Name] === Value))
    .map((line) => Number(line[MetricName]));
}

const crosses = (watched: Alarm) =>
  eventually(() => expect(Math.max(...valuesFor(watched)), watched.id).toBeGreaterThan(watched.Threshold));
const startsQuiet = (watched: Alarm) => expect(valuesFor(watched)[0]).toBeLessThanOrEqual(watched.Threshold);
const ring = async (fail: boolean) => expect((await stack.post('/bell/Ring', { fail })).status).toBe(200);

const itemWhere = (name: string, value: string) =>
  eventually(async () => {
    const { Items = [] } = await stack.dynamodb.send(new ScanCommand({ TableName: stack.tableName }));
    return Items.find((item) => item[name]?.S === value) ?? expect.unreachable(`no item has ${name} ${value}`);
  });

async function factsOf(QueueUrl: string) {
  const { Attributes } = await stack.sqs.send(new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ['All'] }));
  return Attributes ?? {};
}

it('counts each failed attempt, and a dead delivery crosses the alarms on rows and on dead letters', async () => {
  const dead = alarm(/DeadDeliveriesAlarm/);
  await ring(true);

  await crosses(dead);
  startsQuiet(dead);
  expect(valuesFor({ ...dead, MetricName: 'FailedAttempts' })).toEqual([1, 1]);
  await eventually(async () => {
    const { ApproximateNumberOfMessages } = await factsOf(stack.queues('OnRang').dlqUrl);
    expect(Number(ApproximateNumberOfMessages)).toBeGreaterThan(alarm(/DeadLettersAlarm/).Threshold);
  });
});

it('crosses an alarm long before the one message of a subscriber that is off expires', async () => {
  const oldest = alarm(/OldestOpenAlarm/);
  await stack.pause('OnRang');
  onTestFinished(() => stack.resume('OnRang'));
  await ring(false);

  const waiting = await itemWhere('status', 'pending');
  await eventually(() => expect(valuesFor(oldest).at(-1)).toBeGreaterThanOrEqual(2));
  startsQuiet(oldest);
  const retention = Number((await factsOf(stack.queues('OnRang').url)).MessageRetentionPeriod);
  expect(Math.max(oldest.Threshold, alarm(/OldestQueuedAlarm/).Threshold)).toBeLessThan(retention / 100);

  // Age is read from the event's id, so the same row under an older id stands in for the wait.
  const eventId = v7({ msecs: Date.now() - (oldest.Threshold + 1) * 1000 });
  const { pk, sk } = deliveryKey({ module: 'gate', subscription: 'FormerName', eventId });
  const Item = { ...JSON.parse(JSON.stringify(waiting).replaceAll(String(waiting.sk?.S), sk)), pk: { S: pk } };
  await stack.dynamodb.send(new PutItemCommand({ TableName: stack.tableName, Item }));
  await crosses(oldest);
});

it("crosses its own module's alarm with the cursor of a subscription that is not declared", async () => {
  const orphans = alarm(/gateSystemOrphansAlarm/);
  const Item = { ...(await itemWhere('pk', 'C#gate')), sk: { S: 'Removed#bell.v1.Rang' } };
  await stack.dynamodb.send(new PutItemCommand({ TableName: stack.tableName, Item }));

  await crosses(orphans);
  startsQuiet(orphans);
  expect(new Set(valuesFor(alarm(/bellSystemOrphansAlarm/)))).toEqual(new Set([0]));
});

it('emits the metric of every alarm on its own namespace, once an event has been refused and recovered', async () => {
  const refusal = awsReply({ FailedEntryCount: 1, Entries: [{ ErrorCode: 'MalformedDetail' }] });
  onTestFinished(stack.intercept(({ action }) => (action === 'PutEvents' ? refusal : undefined)));
  await ring(false);

  await crosses(alarm(/RelayRefusalsAlarm/));
  const own = alarms.filter(({ Namespace }) => Namespace === METRICS_NAMESPACE);
  expect(own.length).toBeGreaterThanOrEqual(7);
  await eventually(() => expect(own.filter((one) => valuesFor(one).length === 0)).toEqual([]));
});

it('puts a correlation id on every log line about an event', async () => {
  await ring(false);
  const aboutEvents = () => stack.logs.filter(({ eventId }) => eventId !== undefined);

  const everyFunction = expect.arrayContaining(['bell api', 'relay', 'OnRang', 'door sweeper']);
  await eventually(() => expect(aboutEvents().map(({ label }) => label)).toEqual(everyFunction));
  expect(aboutEvents().filter(({ correlationId }) => !correlationId)).toEqual([]);
});
