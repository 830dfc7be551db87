import { paginateScan } from '@aws-sdk/client-dynamodb';
import { Webhook } from 'standardwebhooks';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { awsError, eventually, type Stack, startStack } from '../support/stack.js';
import { signed, startReceiver, whsec } from '../support/webhooks.js';

const [OLD, NEW, OUT_OLD, OUT_NEW] = [whsec('old'), whsec('new'), whsec('out old'), whsec('out new')];
const BOTH = `${NEW}\r\n\r\n${OLD}\n`;

let stack: Stack;
let receiver: Awaited<ReturnType<typeof startReceiver>>;
const arrivals = (note: string) => receiver.received.filter(({ body }) => JSON.parse(body).data.note === note);

beforeAll(async () => {
  // A note lists the answers to its attempts.
  receiver = await startReceiver(({ body }, response) => {
    const { note } = JSON.parse(body).data;
    const answer = note.split(' ')[arrivals(note).length - 1];
    if (answer !== 'silence') response.writeHead(Number(answer), { location: '/moved' }).end();
  });
  const env = {
    ...{ HOOKS_STANDARD: BOTH, HOOKS_STRIPE: BOTH, HOOKS_GITHUB: BOTH, HOOKS_FLAKY: NEW },
    ...{ HOOKS_OWN: 'token', HOOKS_BLANK: ' \n', HOOKS_OUTBOUND: `${OUT_NEW}\n${OUT_OLD}` },
    RECEIVER_URL: `${receiver.url}/in`,
  };
  stack = await startStack('test/fixtures/hooks/cdk.ts', { env });
});
afterAll(async () => {
  receiver?.stop();
  await stack?.stop();
});

const notice = (note: string, more = {}) => `${JSON.stringify({ id: note, type: 'note', note, ...more }, null, 2)}\n`;
const post = (name: string, body: string, headers = {}) => stack.post(`/webhooks/${name}`, body, headers);
const postSigned = (body: string, name = 'standard') => post(name, body, signed.standard(NEW, body));
const commits = () => stack.calls.filter(({ label, action }) => label === 'inbox api' && /Write|Put/.test(action));
const logged = (text: string) =>
  eventually(() => expect(stack.logs.map(({ message }) => message)).toContainEqual(expect.stringContaining(text)));

async function items(prefix: string) {
  const found: Record<string, { S?: string }>[] = [];
  const pages = paginateScan({ client: stack.dynamodb }, { TableName: stack.tableName, ConsistentRead: true });
  for await (const { Items = [] } of pages) found.push(...Items.filter(({ pk }) => pk?.S?.startsWith(prefix)));
  return found;
}

async function eventsWith(note: string) {
  const envelopes = (await items('O#')).map(({ envelope }) => JSON.parse(envelope?.S ?? ''));
  return envelopes.filter(({ data }) => data.note === note);
}

describe.each(['standard', 'stripe', 'github'] as const)('a %s webhook', (name) => {
  const sign = signed[name];

  it.each(['application/json; charset=utf-8', 'application/octet-stream'])(
    'is verified on its raw bytes as %s',
    async (type) => {
      const body = notice(`${name} 🧾 ${type}`);
      const reply = await post(name, body, { ...(await sign(NEW, body)), 'content-type': type });
      expect(reply).toMatchObject({ status: 202, body: { status: 'accepted' } });
      expect(await eventsWith(`${name} 🧾 ${type}`)).toMatchObject([
        { type: 'inbox.v1.Noted', correlationid: reply.headers['correlation-id'] },
      ]);
    },
  );

  it('takes the old secret too during a rotation', async () => {
    const body = notice(`${name} rotated`);
    expect((await post(name, body, await sign(OLD, body))).status).toBe(202);
  });

  it('answers 401 and writes nothing for a wrong, missing or stale signature', async () => {
    const body = notice(`${name} refused`);
    const before = commits().length;
    const replies = await Promise.all([
      post(name, body),
      post(name, 'not JSON'),
      post(name, body, await sign(whsec('other'), body)),
      post(name, body.replace(/\n$/, ' '), await sign(NEW, body)),
      ...(name === 'github' ? [] : [post(name, body, await sign(NEW, body, new Date(Date.now() - 360_000)))]),
    ]);
    for (const reply of replies) expect(reply).toMatchObject({ status: 401, body: { code: 'invalid_signature' } });
    expect(commits()).toHaveLength(before);
  });

  it('commits one event for a delivery that comes three times at once', async () => {
    const body = notice(`${name} thrice`);
    const send = async () => post(name, body, await sign(NEW, body, new Date(), 'msg_thrice'));
    const replies = await Promise.all([send(), send(), send()]);
    expect(replies.map(({ status }) => status).sort()).toEqual([200, 200, 202]);
    expect(await eventsWith(`${name} thrice`)).toHaveLength(1);
  });
});

describe('an inbound webhook', () => {
  it("reads GitHub's form-encoded body", async () => {
    const body = new URLSearchParams({ payload: notice('a form & more +') }).toString();
    const headers = { ...(await signed.github(NEW, body)), 'content-type': 'application/x-www-form-urlencoded' };
    expect((await post('github', body, headers)).status).toBe(202);
    expect(await eventsWith('a form & more +')).toHaveLength(1);
  });

  it("is verified by the user's own function, whose id tells a repeat even with another body", async () => {
    const send = (note, headers) => post('own', notice(note), { 'x-token': 'token', ...headers });
    expect((await send('own', { 'x-token': 'wrong', 'x-id': '1' })).status).toBe(401);
    expect((await send('own', { 'x-id': '1' })).status).toBe(202);
    expect(await send('own again', { 'x-id': '1' })).toMatchObject({ status: 200, body: { status: 'repeated' } });
    expect((await send('own without an id', {})).status).toBe(500);
  });

  it('acknowledges a type that the app does not map, and writes nothing', async () => {
    const before = commits().length;
    expect(await postSigned(notice('', { type: 'other' }))).toMatchObject({ status: 200, body: { status: 'ignored' } });
    expect(commits()).toHaveLength(before);
  });

  it('refuses a signed body that is broken, too large, or against the contract', async () => {
    const bodies = ['{"type":', notice('x'.repeat(1_100_000)), notice('', { note: 7 })];
    const replies = await Promise.all(bodies.map((body) => postSigned(body)));
    expect(replies.map(({ status }) => status)).toEqual([400, 413, 500]);
  });

  it('is not acknowledged when the commit fails, and is taken when it comes again', async () => {
    const body = notice('second try');
    const headers = signed.standard(NEW, body);
    const mend = stack.intercept(({ action }) =>
      action === 'TransactWriteItems' ? awsError('AccessDeniedException', 'no') : undefined,
    );
    expect((await post('standard', body, headers).finally(mend)).status).toBe(503);
    expect((await post('standard', body, headers)).status).toBe(202);
  });

  it('answers 500 while its secret cannot be fetched, and then succeeds', async () => {
    const mend = stack.intercept(({ service }) =>
      service === 'secretsmanager' ? awsError('DecryptionFailure', 'no key') : undefined,
    );
    expect((await postSigned(notice('flaky'), 'flaky').finally(mend)).status).toBe(500);
    expect((await postSigned(notice('flaky'), 'flaky')).status).toBe(202);
  });

  it('logs the variable to set when its secret is missing', async () => {
    expect((await postSigned(notice('unset'), 'unset')).status).toBe(500);
    await logged('Set HOOKS_UNSET');
  });

  it('verifies nothing with a blank secret', async () => {
    expect((await post('blank', notice('blank'), await signed.github(' ', notice('blank')))).status).toBe(500);
    await logged('hooks/blank is empty');
  });
});

describe('an outbound webhook', () => {
  const rowOf = async (id: string) => (await items('D#outbox#')).find(({ sk }) => sk?.S === id);

  it.concurrent.each([
    ['204', 'done'],
    ['500 404 200', 'done'],
    ['307 200', 'done'],
    ['silence 200', 'done'],
    ['410', 'dead'],
    ['503 503 503', 'dead'],
  ])('that is answered %s ends %s, with every attempt signed by both secrets', async (note, status) => {
    expect((await postSigned(notice(note, { type: 'forward' }))).status).toBe(202);
    const [{ id, time }] = await eventsWith(note);
    await eventually(async () => expect((await rowOf(id))?.status?.S).toBe(status));

    expect(arrivals(note)).toHaveLength(note.split(' ').length);
    for (const { path, headers, body } of arrivals(note)) {
      expect([path, headers['webhook-id']]).toEqual(['/in', id]);
      for (const secret of [OUT_OLD, OUT_NEW]) {
        const payload = new Webhook(secret).verify(body, headers);
        expect(payload).toEqual({ type: 'inbox.v1.Forwarded', timestamp: time, data: { note } });
      }
    }
  });
});

it('keeps secrets out of the template and the logs', () => {
  const written = JSON.stringify([stack.template, stack.logs, stack.printed]);
  for (const secret of [OLD, NEW, OUT_OLD, OUT_NEW]) expect(written).not.toContain(secret.slice('whsec_'.length));
});
