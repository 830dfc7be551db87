import { SendMessageCommand } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, expect, it } from 'vitest';
import app from '../../examples/rentals/app.js';
import { describedBy } from '../contracts/described.js';
import { frontEndOf } from '../support/front-end.js';
import { allows, grantsOf, needsOf } from '../support/permissions.js';
import { eventually, type Stack, startStack } from '../support/stack.js';
import { signed, whsec } from '../support/webhooks.js';

const SECRET = whsec('rentals');
const ISSUER = 'https://login.example.com';

let stack: Stack;
beforeAll(async () => {
  stack = await startStack('examples/rentals/cdk.ts', { env: { RENTALS_PAYMENTS_WEBHOOK: SECRET } });
  const stocked = await stack.post('/rentals/StockItem', { sku: 'drill', name: 'Drill', daily_cents: 1500 });
  expect(stocked.status).toBe(200);
});
afterAll(() => stack?.stop());

function customer(sub: string, iss = ISSUER) {
  const token = { authorization: `Bearer e30.${Buffer.from(JSON.stringify({ iss, sub })).toString('base64url')}.x` };
  const post = (path: string, body: unknown, headers = {}) => stack.post(path, body, { ...token, ...headers });
  return {
    list: `/rentals/Rental?by=${encodeURIComponent(`${iss}|${sub}`)}`,
    get: (path: string) => stack.get(path, token),
    post,
    async book(headers = {}): Promise<string> {
      const { status, body } = await post('/rentals/BookRental', { sku: 'drill', days: 2 }, headers);
      expect(status).toBe(200);
      return body.result.rental_id;
    },
  };
}

const idsOf = ({ body }) => body.items.map(({ id }) => id);

it('shows an item without a token, and nothing of a customer', async () => {
  const owner = customer('tokenless');
  const rental_id = await owner.book();

  expect(await stack.get('/rentals/Item/drill')).toMatchObject({ status: 200, body: { state: { name: 'Drill' } } });
  expect((await stack.get(`/rentals/Rental/${rental_id}`)).status).toBe(401);
  expect((await stack.get(owner.list)).status).toBe(401);
  expect((await stack.post('/rentals/CancelRental', { rental_id })).status).toBe(401);
});

it.for([
  { who: 'another customer', sub: 'owner-1', stranger: customer('stranger') },
  { who: 'the same sub from another issuer', sub: 'owner-2', stranger: customer('owner-2', 'https://other.example') },
])('answers $who as if the rental did not exist', async ({ sub, stranger }) => {
  const owner = customer(sub);
  const rental_id = await owner.book();
  async function answersFor(id: string) {
    const replies = [
      await stranger.get(`/rentals/Rental/${id}`),
      await stranger.post('/rentals/CancelRental', { rental_id: id }),
    ];
    expect(replies.map(({ status }) => status)).toEqual([404, 404]);
    return JSON.stringify(replies.map(({ headers, body }) => [Object.keys(headers), body])).replaceAll(id, 'ID');
  }

  expect(await answersFor(rental_id)).toBe(await answersFor('missing'));
  expect((await stranger.get(owner.list)).status).toBe(403);
  expect((await owner.post('/rentals/CancelRental', { rental_id })).body.result).toEqual({ status: 'CANCELLED' });
  expect(await answersFor(rental_id)).toBe(await answersFor('missing'));
});

it("pages through a customer's rentals, and no cursor shows another's", async () => {
  const [owner, other] = [customer('pager'), customer('other-pager')];
  const before = await other.book();
  const ids = [await owner.book(), await owner.book(), await owner.book()].sort();
  const after = await other.book();

  const first = await owner.get(`${owner.list}&limit=2`);
  const { cursor } = first.body;
  const second = await owner.get(`${owner.list}&limit=2&cursor=${cursor}`);
  expect([idsOf(first), idsOf(second), second.body.cursor]).toEqual([ids.slice(0, 2), ids.slice(2), undefined]);

  expect((await other.get(`${owner.list}&cursor=${cursor}`)).status).toBe(403);
  expect(idsOf(await other.get(`${other.list}&cursor=${cursor}`))).toEqual([after]);
  const altered = Buffer.from(before).toString('base64url');
  expect(idsOf(await owner.get(`${owner.list}&cursor=${altered}`))).toEqual(ids);
  expect(await owner.get(`${owner.list}&cursor=${cursor}!`)).toMatchObject({
    status: 400,
    body: { code: 'invalid_query' },
  });
});

it('gives each caller their own answer for one idempotency key', async () => {
  const callers = [customer('keyed'), customer('other-keyed'), customer('keyed', 'https://other.example')];
  const bookAll = () => Promise.all(callers.map((caller) => caller.book({ 'idempotency-key': 'same' })));

  const ids = await bookAll();
  expect(new Set(ids).size).toBe(3);
  expect(await bookAll()).toEqual(ids);
  for (const [n, caller] of callers.entries()) expect(idsOf(await caller.get(caller.list))).toEqual([ids[n]]);
});

it('erases a profile, and continues its version when it is saved again', async () => {
  const owner = customer('leaver');
  const save = () => owner.post('/customers/SaveProfile', { email: 'leaver@example.com' });
  const path = `/customers/Profile/${encodeURIComponent((await save()).body.id)}`;
  expect((await owner.get(path)).body.state).toEqual({ email: 'leaver@example.com' });

  expect((await owner.post('/customers/EraseProfile', {})).status).toBe(200);
  expect((await owner.get(path)).status).toBe(404);
  expect((await save()).body.version).toBe(3);
});

it("invoices, mails and audits a return from the depot's own Lambda, within what it was granted", async () => {
  const owner = customer('returner');
  await owner.post('/customers/SaveProfile', { email: 'returner@example.com' });
  const rental_id = await owner.book();
  async function pay(type: string, amount_cents: number) {
    const body = JSON.stringify({ type, data: { rental_id, amount_cents } });
    expect((await stack.post('/webhooks/payments', body, signed.standard(SECRET, body))).status).toBe(202);
  }
  const reaches = (path: string, status: string) =>
    eventually(async () => expect((await owner.get(`${path}/${rental_id}`)).body.state?.status).toBe(status));
  await pay('invoice.paid', 3000);
  await pay('deposit.paid', 5000);
  await reaches('/rentals/Rental', 'CONFIRMED');
  await eventually(() => expect(JSON.stringify(stack.logs)).toMatch(/Invoice \S+ does not exist/));

  const { Resources } = stack.template;
  const named = (pattern: RegExp) => Object.keys(Resources).find((id) => pattern.test(id)) ?? '';
  const depot = named(/^Depot[0-9A-F]{8}$/);
  const body = JSON.stringify({ rental_id, note: 'Scratched' });
  const { MessageId } = await stack.sqs.send(
    new SendMessageCommand({ QueueUrl: stack.queues(depot).url, MessageBody: body }),
  );
  await eventually(() => expect(stack.printed).toContainEqual({ label: depot, text: 'Back on the shelf: "drill"' }));
  // Without its idempotency key, the repeat would fail the guard and throw.
  await stack.invoke(depot, { Records: [{ messageId: MessageId, body }] });

  await reaches('/billing/Invoice', 'PAID');
  await eventually(async () => {
    expect(stack.printed.filter(({ text }) => text.includes(`Invoice ${rental_id} is ready`))).toHaveLength(1);
    expect(idsOf(await stack.get(`/audit/Entry?by=Rental/${rental_id}`))).toHaveLength(2);
  });

  // CDK puts a grant in a policy beside the role, and grantsOf reads the role's own.
  const role = { Properties: { Policies: [Resources[named(/^DepotServiceRoleDefaultPolicy/)].Properties] } };
  const template = { Resources: { ...Resources, [Resources[depot].Properties.Role['Fn::GetAtt'][0]]: role } };
  const grants = grantsOf({ template, physicalIds: stack.physicalIds }, depot);
  const isDenied = (need) => !grants.some((grant) => allows(grant, need));
  const needs = stack.calls.filter(({ caller }) => caller === depot).flatMap(needsOf);
  expect(needs.map(({ action }) => action)).toContain('dynamodb:PutItem');
  expect(needs.filter(isDenied)).toEqual([]);
  expect(isDenied({ action: 'dynamodb:PutItem', resource: stack.tableName, key: 'A#billing#Invoice#1' })).toBe(true);
});

it('answers public, JWT and list routes as the OpenAPI document says', async () => {
  const matches = describedBy(app);
  const owner = customer('described');
  const booked = await owner.post('/rentals/BookRental', { sku: 'drill', days: 1 });
  const { rental_id } = booked.body.result;
  await owner.book();
  const page = await owner.get(`${owner.list}&limit=1`);

  expect(page.body.cursor).toBeDefined();
  matches('POST /rentals/BookRental', 200, booked);
  matches('GET /rentals/Rental', 200, page);
  matches('GET /rentals/Rental', 400, await owner.get('/rentals/Rental'));
  matches('GET /rentals/Rental', 401, await stack.get(owner.list));
  matches('GET /rentals/Rental/{id}', 200, await owner.get(`/rentals/Rental/${rental_id}`));
  matches('GET /rentals/Item/{id}', 200, await stack.get('/rentals/Item/drill'));
  matches('POST /rentals/CancelRental', 200, await owner.post('/rentals/CancelRental', { rental_id }));
  matches('POST /rentals/CancelRental', 409, await owner.post('/rentals/CancelRental', { rental_id }));
  matches('POST /rentals/CancelRental', 401, await customer('').post('/rentals/CancelRental', { rental_id }));

  const body = JSON.stringify({ type: 'deposit.paid', data: { rental_id: await owner.book(), amount_cents: 5000 } });
  const headers = signed.standard(SECRET, body);
  matches('POST /webhooks/payments', 202, await stack.post('/webhooks/payments', body, headers));
  matches('POST /webhooks/payments', 200, await stack.post('/webhooks/payments', body, headers));
  matches('POST /webhooks/payments', 401, await stack.post('/webhooks/payments', body));
});

it('serves a front end that is generated from its OpenAPI document', async () => {
  const { visit } = await frontEndOf(app, 'front-end.ts');
  const token = `e30.${Buffer.from(JSON.stringify({ iss: ISSUER, sub: 'visitor' })).toString('base64url')}.x`;
  expect(await visit(stack.url, token, `${ISSUER}|visitor`)).toEqual({
    price: 4500,
    statuses: ['CANCELLED', 'UNPAID', 'CANCELLED'],
    refusal: 'unknown_item',
  });
});
