import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PurgeQueueCommand } from '@aws-sdk/client-sqs';
import { v7 } from 'uuid';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { connect } from '../../lib/cli/operator-command.js';
import { DAY } from '../../lib/model/duration.js';
import { taskTypeOf } from '../../lib/model/source.js';
import { backfill, planBackfill } from '../../lib/operator/backfill.js';
import { listDead } from '../../lib/operator/dead-deliveries.js';
import { doctor } from '../../lib/operator/doctor.js';
import type { RunningApp } from '../../lib/operator/ports.js';
import { discard, redrive } from '../../lib/operator/repair.js';
import { status } from '../../lib/operator/status.js';
import { positionAt } from '../../lib/runtime/events/event-ids.js';
import { journalWrite, runRef } from '../../lib/runtime/state/journal.js';
import { runCli } from '../support/cli.js';
import { awsReply, eventually, type Stack, startStack } from '../support/stack.js';
import { transaction } from '../support/transaction.js';

const HOSTILE = '\u001b[2J\u009b\u202e\r';
const RAW = /[^\P{Cc}\n]|\u202e/u;

let stack: Stack;
let runningApp: RunningApp;
beforeAll(async () => {
  stack = await startStack('test/fixtures/chain/cdk.ts');
  runningApp = await connect({ data: stack.dataDir });
});
afterAll(() => stack?.stop());

const cli = (line: string, stdin?: string) => runCli([...line.split(' '), '--data', stack.dataDir], { stdin });
const count = async (module: string, id: string) => (await stack.get(`/${module}/Tally/${id}`)).body.state?.count;
const passOn = async () => (await status(runningApp)).subscriptions[0];

async function start(more = {}) {
  const id = randomUUID();
  const { headers } = await stack.post('/first/Start', { id, ...more });
  const { eventId } = stack.logs.find((log) => log.correlationId === headers['correlation-id'] && log.eventId);
  return { id, eventId };
}

async function die(howMany: number, note = '') {
  const needs = join(stack.dataDir, randomUUID());
  const started = [];
  for (let n = 0; n < howMany; n++) started.push(await start({ needs, note }));
  await eventually(async () => expect(await passOn()).toMatchObject({ dead: howMany, deadLetters: howMany }));
  return { started, cure: () => writeFileSync(needs, '') };
}

describe('dead deliveries', () => {
  it('are counted, listed and shown, with no control character raw, and discarded only after a yes', async () => {
    const [{ eventId }] = (await die(1, HOSTILE)).started;
    const outputs = await Promise.all(
      ['status', 'dead list', `dead show PassOn ${eventId.toUpperCase()}`, `trace ${eventId} --json`].map((line) =>
        cli(line),
      ),
    );
    expect(outputs.map(({ code, stdout }) => [code, RAW.test(stdout)])).toEqual(Array(4).fill([0, false]));
    expect(outputs[0].stdout).toMatch(/^PassOn +0 +0 +1 +0 +0 +0 +0 +0 +1 +\d+s$/m);
    expect(outputs[1].stdout).toMatch(`${eventId}  first.v1.Started`);
    expect(outputs[2].stdout).toMatch(/Last error +not yet \\u001b\[2J\\u009b\\u202e\\r/);
    expect(JSON.parse(outputs[3].stdout).root.data.note).toBe(HOSTILE);

    expect(await cli(`dead discard PassOn ${eventId}`, 'n\n')).toMatchObject({ code: 1, stdout: '' });
    expect(await passOn()).toMatchObject({ dead: 1 });
    expect((await cli(`dead discard PassOn ${eventId}`, 'Yes\r\n')).stdout).toMatch('Discarded 1 delivery');
    expect(await passOn()).toMatchObject({ dead: 0, deadLetters: 0 });
  });

  it('are redriven one by one or all, once each, and leave only the copies of those still dead', async () => {
    const { started, cure } = await die(3);
    const [{ eventId }] = started;
    const typo = await cli(`dead redrive PassOn ${eventId} ${started[1].eventId.slice(0, -1)}`);
    expect(typo).toMatchObject({ code: 1, stderr: expect.stringContaining(`Did you mean "${started[1].eventId}"?`) });
    cure();

    await redrive(runningApp, { subscription: 'PassOn', ids: [eventId] });
    await eventually(async () => expect(await passOn()).toMatchObject({ dead: 2, deadLetters: 2 }));
    const { stdout } = await cli('dead redrive PassOn --all --json');
    expect(JSON.parse(stdout)).toEqual({ subscription: 'PassOn', count: 2, deadLettersRemoved: 2 });
    for (const { id } of started) await eventually(async () => expect(await count('second', id)).toBe(1));
    expect(await passOn()).toMatchObject({ dead: 0, deadLetters: 0 });
    await expect(redrive(runningApp, { subscription: 'PassOn', ids: [eventId] })).rejects.toThrow('is done, not dead');
  });

  it('are redriven at the given pace, also when their dead letters are gone', async () => {
    const { started, cure } = await die(5);
    await stack.sqs.send(new PurgeQueueCommand({ QueueUrl: stack.queues('PassOn').dlqUrl }));
    expect(await listDead(runningApp, 'PassOn', 4)).toMatchObject({ more: true, dead: { length: 4 } });
    cure();
    const waits: number[] = [];
    const now = Date.now();
    const clock = {
      ...runningApp.clock,
      now: () => now,
      after: (ms, call) => runningApp.clock.after(waits.push(ms), call),
    };

    await redrive({ ...runningApp, clock }, { subscription: 'second/PassOn', ids: 'all', perSecond: 2 });
    expect(waits).toEqual([1000, 1000]);
    for (const { id } of started) await eventually(async () => expect(await count('second', id)).toBe(1));
  });

  it('are not discarded once a redrive has finished them', async () => {
    const { started, cure } = await die(1);
    cure();
    const putDelivery: RunningApp['store']['putDelivery'] = async (...write) => {
      await redrive(runningApp, { subscription: 'PassOn', ids: 'all' });
      await eventually(async () => expect(await count('second', started[0].id)).toBe(1));
      return runningApp.store.putDelivery(...write);
    };
    const racing = { ...runningApp, store: { ...runningApp.store, putDelivery } };
    expect(await discard(racing, { subscription: 'PassOn', ids: 'all' })).toMatchObject({ count: 0 });
  });
});

it('traces a chain across modules from any event in it', async () => {
  const { id, eventId } = await start();
  await eventually(async () => expect(await count('third', id)).toBe(1));
  const passed = await eventually(
    () => stack.logs.findLast(({ message }) => message === 'committed by Pass')?.eventId ?? expect.fail(),
  );

  expect((await cli(`trace ${passed}`)).stdout.trimEnd().split('\n')).toEqual([
    expect.stringMatching(`^first.v1.Started  ${eventId}  20\\S+  Tally/${id}$`),
    expect.stringMatching(/^└─ PassOn: done after \d+\.\d+s, 1 attempt$/),
    expect.stringMatching(`^   └─ second.v1.Passed  ${passed} .* <--$`),
    expect.stringMatching(/^ {6}└─ EndOn: done after/),
  ]);
  expect((await cli(`trace ${eventId.slice(1)}`)).stderr).toMatch(`Did you mean "${eventId}"?`);
});

it('backfills only the history that was not handled, and says how much first', async () => {
  const ids = [randomUUID(), randomUUID()];
  for (const [index, id] of ids.entries()) {
    const time = Date.now() - [3, 9][index] * DAY;
    const event = { id: v7({ msecs: time }), type: 'second.v1.Passed' };
    const envelope = JSON.stringify({ ...event, time: new Date(time), data: { id } });
    await runningApp.store.commit(
      transaction({
        events: [{ ...event, envelope, expiresAt: time + 30 * DAY }],
      }),
    );
  }
  await eventually(async () => expect(await count('third', ids[1])).toBe(1));
  // The relay has delivered those two. Without it, these are what a subscription finds in the outbox when it is new.
  await stack.pause('relay');
  const past = [3, 9].map((days) => ({ id: v7({ msecs: Date.now() - days * DAY }), type: 'second.v1.Passed' }));
  const events = past.map((event) => {
    const envelope = JSON.stringify({ ...event, time: new Date(), data: { id: ids[0] } });
    return { ...event, envelope, expiresAt: Date.now() + DAY };
  });
  await runningApp.store.commit(transaction({ events }));
  await stack.resume('relay', { skip: true });

  const { stdout, stderr } = await cli('backfill EndOn --since 7D');
  expect(stderr).toMatch(/^\d+ events since \S+, of which EndOn has not had 1\./);
  expect(stdout).toMatch('The sweep will deliver 1 event.');
  await stack.invoke('third sweeper', {});
  await eventually(async () => expect(await count('third', ids[0])).toBe(2));

  const everything = await planBackfill(runningApp, 'EndOn', 400 * DAY);
  expect(everything).toMatchObject({ toDeliver: 1, limitedByRetention: true });
  await backfill(runningApp, everything);
  await stack.invoke('third sweeper', {});
  await eventually(async () =>
    expect(await planBackfill(runningApp, 'EndOn', 30 * DAY)).toMatchObject({ toDeliver: 0 }),
  );
  await eventually(async () => expect([await count('third', ids[0]), await count('third', ids[1])]).toEqual([3, 1]));
  expect(stack.total('Recovered')).toBe(0);
});

it('retires an undeclared subscription after showing what it drops, and refuses a declared one', async () => {
  const ref = { module: 'third', subscription: 'Former' };
  const position = positionAt(Date.now());
  await runningApp.store.putCursor(
    { ...ref, eventName: 'first.v1.Started', position, late: position, began: 0 },
    undefined,
  );
  const rows = ['pending', 'dead', 'dead'].map((status) => ({ status, ref: { ...ref, eventId: v7() } }));
  for (const { status, ref } of rows) {
    await runningApp.store.putDelivery(
      ref,
      { status, envelope: '{}', attempts: 0, sends: 0, due: 1, rev: 1 },
      { is: 'unfinished' },
    );
  }
  const [declared, misspelt, unanswered] = await Promise.all(
    ['EndOn', 'Fromer', 'Former'].map((name) => cli(`retire ${name}`)),
  );
  expect(declared).toMatchObject({ code: 1, stderr: expect.stringContaining('still declared') });
  expect(misspelt).toMatchObject({ code: 1, stderr: expect.stringContaining('Did you mean "Former"?') });
  expect(unanswered).toMatchObject({ code: 1, stderr: expect.stringContaining('1 open and 2 dead') });
  expect((await status(runningApp)).orphans).toEqual(['third/Former']);

  expect((await cli('retire third/Former --yes')).stdout).toMatch('discarded 3 deliveries');
  expect((await status(runningApp)).orphans).toEqual([]);
  const after = await runningApp.store.getDeliveries(rows.map((row) => row.ref));
  expect(after.rows.map((row) => row?.status)).toEqual(Array(3).fill('discarded'));
});

it('says that it keeps the rows of a retired timer, and of a retired workflow with an unfinished run', async () => {
  const { store } = runningApp;
  const position = positionAt(Date.now());
  const [timer, workflow] = ['OldTimer', 'OldFlow'].map((subscription) => ({ module: 'third', subscription }));
  const cursor = (ref, eventName = taskTypeOf({ storedAs: ref.module }, { storedAs: ref.subscription })) =>
    store.putCursor({ ...ref, eventName, position, late: position, began: 0 }, undefined);
  await Promise.all([cursor(timer), cursor(workflow), cursor(workflow, 'first.v1.Started')]);
  const journal = { status: 'waiting', start: {}, hops: 0, tools: [], mailbox: [] };
  await store.commit(transaction({ aggregates: [journalWrite(runRef(workflow, 'r1'), undefined, journal)] }));

  const [ofTimer, refused] = await Promise.all([cli('retire OldTimer --yes'), cli('retire OldFlow --yes')]);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('pass --abandon-runs') });
  const ofWorkflow = await cli('retire OldFlow --yes --abandon-runs --json');
  expect(ofTimer.stderr).toMatch('It was a timer, so they are kept');
  expect(ofWorkflow.stderr).toMatch(/has 1 unfinished run\.\nNo run goes on or is undone, and no alarm says so/);
  expect(JSON.parse(ofWorkflow.stdout)).toEqual({ subscription: 'third/OldFlow', discarded: 0, unfinishedRuns: 1 });
});

describe('doctor', () => {
  /** Time runs out only once as many probes have arrived as can, so a slow machine changes nothing. */
  async function brokenHops(arriving: number) {
    let late = 0;
    const clock = { ...runningApp.clock, now: () => Date.now() + late };
    const found = await doctor({ ...runningApp, clock }, 60_000, (arrived) => {
      if (arrived >= arriving) late = DAY;
    });
    return found.map(({ broken }) => broken);
  }

  it('passes a healthy app without running a command', async () => {
    const from = stack.calls.length;
    expect(await cli('doctor --timeout 60s')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Every hop works.'),
    });
    expect(JSON.stringify(stack.calls.slice(from).map(({ input }) => input))).not.toContain('"A#');
  });

  it('names the relay, and exits with 1', async () => {
    await stack.pause('relay');
    onTestFinished(() => stack.resume('relay'));
    expect(await brokenHops(4)).toEqual(['relay', 'relay']);
    expect(await cli('doctor --timeout 1s')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('Broken at the'),
    });
  });

  it('names the rule when the bus takes events and delivers none', async () => {
    const swallowed = (entries) => awsReply({ Entries: entries.map(() => ({ EventId: 'lost' })) });
    onTestFinished(
      stack.intercept(({ action, input }) => (action === 'PutEvents' ? swallowed(input.Entries) : undefined)),
    );
    expect(await brokenHops(2)).toEqual(['rule', 'rule']);
  });

  it('names the queue of the one subscriber that is off', async () => {
    await stack.pause('EndOn');
    onTestFinished(() => stack.resume('EndOn'));
    expect(await brokenHops(3)).toEqual([null, 'queue']);
  });
});

it.each([
  ['dead list Passon', 'Did you mean "PassOn"?'],
  ['backfill Nothing --since 1d', 'Choose from: EndOn, PassOn.'],
  ['dead redrive PassOn --all --until 2030-01-01', 'could mean its start or its end'],
  ['dead redrive PassOn', 'Give the subscription, and then either event ids or --all or --group.'],
])('refuses "%s" and says what would be right', async (line, message) => {
  expect(await cli(line)).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
});
