import { GetQueueAttributesCommand, ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import shop from '../../examples/shop/app.js';
import { eventBridgeBus } from '../../lib/aws/bus.js';
import { sqsDeadLetterQueue } from '../../lib/aws/dead-letter-queue.js';
import { sqsInbox, toMessage } from '../../lib/aws/inbox.js';
import { sqsQueue, withCallsQueue } from '../../lib/aws/queue.js';
import { clientConfig } from '../../lib/local/offline.js';
import { startEndpoint } from '../../lib/local/services/endpoint.js';
import { eventBridge } from '../../lib/local/services/eventbridge.js';
import { awsReply } from '../../lib/local/services/service.js';
import { MemoryQueue } from '../../lib/testing/memory/queue.js';
import { MemoryStore } from '../../lib/testing/memory/store.js';
import { World } from '../../lib/testing/memory/world.js';
import { startQueues } from '../support/aws-ports.js';

const MAX_RECEIVES = 2;
let sqs: Awaited<ReturnType<typeof startQueues>>;
beforeAll(async () => {
  sqs = await startQueues();
});
afterAll(() => sqs.stop());

async function inMemory() {
  const queue = new MemoryQueue(Date.now, MAX_RECEIVES);
  return { queue, inbox: queue, letters: queue.deadLetters, receive: async () => queue.receive(queue.visible()) };
}

async function onSqs() {
  const { client, config, create } = sqs;
  const dlq = await create();
  const { Attributes } = await client.send(
    new GetQueueAttributesCommand({ QueueUrl: dlq, AttributeNames: ['QueueArn'] }),
  );
  const RedrivePolicy = JSON.stringify({ deadLetterTargetArn: Attributes.QueueArn, maxReceiveCount: MAX_RECEIVES });
  const QueueUrl = await create({ VisibilityTimeout: '180', RedrivePolicy });
  return {
    queue: sqsQueue(client, QueueUrl),
    QueueUrl,
    inbox: sqsInbox(QueueUrl, 180_000, config),
    letters: sqsDeadLetterQueue(client, dlq),
    async receive() {
      const input = {
        QueueUrl,
        MaxNumberOfMessages: 10,
        MessageSystemAttributeNames: ['All' as const],
        MessageAttributeNames: ['All'],
      };
      const { Messages = [] } = await client.send(new ReceiveMessageCommand(input));
      return Messages.map(({ MessageId, ReceiptHandle, Body, Attributes, MessageAttributes = {} }) => {
        const named = Object.entries(MessageAttributes).map(([name, one]) => [name, { stringValue: one.StringValue }]);
        const record = { messageId: MessageId, receiptHandle: ReceiptHandle, body: Body, attributes: Attributes };
        return toMessage({ ...record, messageAttributes: Object.fromEntries(named) });
      });
    },
  };
}

describe.each([
  { name: 'in memory', open: inMemory },
  { name: 'on SQS', open: onSqs },
])('queues $name', ({ open }) => {
  async function withDeadLetters(count) {
    const ports = await open();
    for (let sent = 0; sent < count; sent++) await ports.queue.send([`{"n":${sent}}`]);
    const received = new Map();
    for (let batch = await ports.receive(); batch.length > 0; batch = await ports.receive()) {
      for (const message of batch) {
        received.set(message.id, message);
        await ports.inbox.release(message, 0);
      }
    }
    return { ...ports, received: [...received.values()] };
  }

  test('a queue takes more than one batch, and tells its depth and age', async () => {
    const before = Date.now();
    const { queue } = await open();
    expect(await queue.send([])).toEqual([]);
    expect(await queue.send(Array(12).fill('{}'))).toEqual(Array(12).fill(true));
    const { createdAt, ...counts } = await queue.describe();
    expect(counts).toEqual({ visible: 12, inFlight: 0 });
    expect(createdAt).toBeGreaterThan(before - 1000);
    expect(createdAt).toBeLessThanOrEqual(Date.now());
  });

  test('a received message has its JSON intact, and is hidden', async () => {
    const { queue, receive } = await open();
    await queue.send([JSON.stringify({ text: 'é😀\uffff' })]);
    const [message] = await receive();
    expect([JSON.parse(message.body), message.receiveCount]).toEqual([{ text: 'é😀\uffff' }, 1]);
    expect(await receive()).toEqual([]);
    expect(await queue.describe()).toMatchObject({ visible: 0, inFlight: 1 });
  });

  test('a wake-up that an operator sends keeps its attribute', async () => {
    const { queue, receive } = await open();
    const requeued = { at: 1, id: 'w', sentAt: 0, suspect: false, storageFailures: 0 };
    await queue.send(['{}'], [], [requeued]);
    expect(await receive()).toMatchObject([{ requeued }]);
  });

  test('a released message comes again after its wait, with the same id and time', async () => {
    const { queue, inbox, receive } = await open();
    await queue.send(['{}']);
    const [first] = await receive();
    await inbox.release(first, 600);
    expect(await receive()).toEqual([]);
    await inbox.release(first, 0);
    expect(await receive()).toMatchObject([{ id: first.id, sentAt: first.sentAt, receiveCount: 2 }]);
  });

  test('each message that is sent has a delay of its own, which may end in a part of a second', async () => {
    const { queue, receive } = await open();
    expect(await queue.send(['"later"', '"now"'], [119.2, 0])).toEqual([true, true]);
    expect(await receive()).toMatchObject([{ body: '"now"' }]);
  });

  test('a requeued message is new, remembers the one that it replaces, and comes after its wait', async () => {
    const { inbox, receive } = await open();
    const requeued = { at: 1, id: 'first', sentAt: 0, suspect: true, storageFailures: 2 };
    await inbox.requeue('"later"', 600, requeued);
    await inbox.requeue('"😀"', 0, requeued);
    const received = await receive();
    expect([received, JSON.parse(received[0].body)]).toMatchObject([[{ receiveCount: 1, requeued }], '😀']);
  });

  test('a message that has used up its receives becomes a dead letter with the same id', async () => {
    const { queue, letters, received } = await withDeadLetters(1);
    expect(received).toMatchObject([{ receiveCount: MAX_RECEIVES }]);
    expect(await queue.describe()).toMatchObject({ visible: 0, inFlight: 0 });
    expect(await letters.receive()).toMatchObject([{ id: received[0].id, body: '{"n":0}' }]);
  });

  test('dead letters stay hidden until they are restored or removed', async () => {
    const { letters } = await withDeadLetters(12);
    const [kept, ...rest] = [...(await letters.receive()), ...(await letters.receive())];
    expect(await letters.describe()).toMatchObject({ visible: 0, inFlight: 12 });
    await letters.remove(rest);
    await letters.restore([kept]);
    expect(await letters.describe()).toMatchObject({ visible: 1, inFlight: 0 });
    expect(await letters.receive()).toMatchObject([{ id: kept.id }]);
  });
});

const HEARD = 'ordering.v1.OrderPlaced';

async function memoryBus() {
  const bus = new World(shop, new MemoryStore(Date.now), Date.now);
  const { queue } = bus.deploy(shop.subscribers.find(({ events }) => events.has(HEARD)));
  return { bus, arrived: () => queue.visible().map(({ body }) => body) };
}

async function localBus(onTestFinished) {
  const bodies = [];
  const matches = (event) => event.source === 'ordering' && event['detail-type'] === HEARD;
  const route = { bus: 'bus', matches, queueUrl: 'queue', label: 'queue', detailOnly: true };
  const target = async (_, { MessageBody }) => {
    bodies.push(MessageBody);
    return awsReply({});
  };
  const server = await startEndpoint(() => eventBridge(() => [route], target, { report() {} }));
  onTestFinished(() => server.stop());
  return { bus: eventBridgeBus('bus', clientConfig(server.url)), arrived: () => bodies };
}

describe.each([
  { name: 'in memory', open: memoryBus },
  { name: 'on EventBridge', open: localBus },
])('Bus $name', ({ open }) => {
  test('every entry is published, and a queue gets the envelopes that its rule matches', async ({ onTestFinished }) => {
    const { bus, arrived } = await open(onTestFinished);
    const entries = [HEARD, 'ordering.v1.Unheard', HEARD].map((type, n) => ({
      type,
      envelope: `{"n":${n},"text":"😀"}`,
    }));
    expect(await bus.publish(entries)).toEqual(Array(3).fill({ kind: 'published' }));
    expect(arrived().map((body) => JSON.parse(body))).toEqual([
      { n: 0, text: '😀' },
      { n: 2, text: '😀' },
    ]);
  });
});

test("a call that is forwarded reaches its own queue at once, and counts in its workflow's", async () => {
  const [turns, calls] = [await onSqs(), await onSqs()];
  const requeued = { at: 1, id: 'first', sentAt: 5, suspect: true, storageFailures: 2 };
  await sqsInbox(turns.QueueUrl, 180_000, sqs.config, calls.QueueUrl).forward('"call"', requeued);
  const both = withCallsQueue(turns.queue, calls.queue);
  await both.send(['"turn"']);
  expect(await both.describe()).toMatchObject({ visible: 2, inFlight: 0 });
  expect(await calls.receive()).toMatchObject([{ body: '"call"', receiveCount: 1, requeued }]);
  expect(await turns.receive()).toMatchObject([{ body: '"turn"' }]);
  expect(await both.describe()).toMatchObject({ visible: 0, inFlight: 2 });
});
