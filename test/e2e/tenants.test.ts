// Tenants with the same ids and keys, over HTTP in the real bundles. Stopping the stack checks every call against IAM.
import { afterAll, beforeAll, expect, it } from 'vitest';
import { total, usageOf } from '../../bench/units.js';
import { eventually, type Stack, startStack } from '../support/stack.js';

let stack: Stack;
beforeAll(async () => {
  stack = await startStack('test/fixtures/tenants/cdk.ts');
});
afterAll(() => stack?.stop());

const TENANTS = ['a', 'a#x é'];

/** All tenants have a user with the same id. */
function as(org: string | undefined) {
  const claims = Buffer.from(JSON.stringify({ iss: 'https://id.example', aud: 'app', sub: 'ann', org }));
  const token = { authorization: `Bearer e30.${claims.toString('base64url')}.x` };
  const get = (path: string) => stack.get(`/notes/${path}`, token);
  return {
    get,
    /** Under a key, so that it can be repeated on a busy machine. */
    post: (path: string, body: { id: string; text: string }) =>
      eventually(async () => {
        const response = await stack.post(`/notes/${path}`, body, { ...token, 'idempotency-key': body.id });
        expect(response.status).toBeLessThan(500);
        return response;
      }),
    postOnce: (path: string, body: object) => stack.post(`/notes/${path}`, body, token),
    cancel: (path: string) => stack.send('DELETE', `/notes/${path}`, token),
    reaches: (path: string, body: object) => eventually(async () => expect((await get(path)).body).toMatchObject(body)),
  };
}

it('gives each tenant its own items, lists, deliveries, timers and runs', async () => {
  for (const org of TENANTS) {
    for (const id of ['x', 'y']) expect((await as(org).post('AddNote', { id, text: org })).status).toBe(200);
    expect((await as(org).post('Review', { id: 'x', text: '' })).status).toBeLessThan(300);
  }
  for (const org of TENANTS) {
    const own = { state: { text: org } };
    for (const path of ['Note/x', 'Answer/x', 'Copy/due%20x', 'Copy/review%20x']) await as(org).reaches(path, own);
    for (const list of ['by=g', 'list=all&by=all']) await as(org).reaches(`Note?${list}`, { items: [own, own] });
  }
  await as(TENANTS[0]).cancel('Review/x');
  await as(TENANTS[0]).reaches('Review/x', { status: 'cancelled' });
  await as(TENANTS[1]).reaches('Review/x', { status: 'waiting' });
  const logged = stack.logs.filter(({ label, eventId }) => label.includes('ReplyToNote') && eventId);
  expect(new Set(logged.map(({ tenant }) => tenant))).toEqual(new Set(TENANTS));
});

it("finds nothing under another tenant's ids, or with its cursors", async () => {
  const [owner, other] = TENANTS.map(as);
  for (const path of ['Note/x', 'Copy/due%20x', 'Review/x']) expect((await as('b').get(path)).status).toBe(404);
  expect((await as('b').cancel('Review/x')).status).toBe(404);
  expect((await as('b').get('Note?by=g')).body.items).toEqual([]);
  // This id would complete the other tenant's key, if the parts of a key could run together.
  expect((await owner.get(`Note/${encodeURIComponent('x é#x')}`)).status).toBe(404);
  for (const list of ['by=g', 'list=all&by=all']) {
    const first = `Note?${list}&limit=1`;
    const next = `${first}&cursor=${(await owner.get(first)).body.cursor}`;
    expect((await owner.get(next)).body.items).toMatchObject([{ id: 'y' }]);
    // Where `allow` has hidden nothing, a cursor of `listBy` is only an id, which leads on in the sender's own list.
    const own = { items: [{ id: 'y', state: { text: TENANTS[1] } }] };
    expect((await other.get(next)).body).toMatchObject(list === 'by=g' ? own : { code: 'invalid_query' });
  }
  expect(await as(undefined).get('Note/x')).toMatchObject({ status: 403, body: { code: 'no_tenant' } });
});

it("pays 8 write units for a tenant's event", async () => {
  const [org] = TENANTS;
  const send = async (id: string) => {
    await as(org).postOnce('AddPost', { id, text: org });
    await as(org).reaches(`Copy/${id}`, { state: { text: org } });
  };
  // The first item of a type also notes that tenants have some.
  await send('first');
  const from = stack.calls.length;
  await send('second');
  const own = stack.calls
    .slice(from)
    .filter(({ service, label }) => service === 'dynamodb' && /notes api|CopyPost/.test(label));
  expect(
    total(
      own.map((call) => usageOf(call, {})),
      'writeUnits',
    ),
  ).toBe(8);
});
