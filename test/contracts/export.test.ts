import { Parser } from '@asyncapi/parser';
import { Validator } from '@seriousme/openapi-schema-validator';
import { Ajv } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import * as v from 'valibot';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import rentals from '../../examples/rentals/app.js';
import shop from '../../examples/shop/app.js';
import tickets from '../../examples/tickets/app.js';
import { asyncApiOf } from '../../lib/contracts/asyncapi.js';
import { mermaidOf } from '../../lib/contracts/mermaid.js';
import { openApiOf } from '../../lib/contracts/openapi.js';
import { schedule } from '../../lib/index.js';
import { routesOf } from '../../lib/model/routes.js';
import { writeEnvelope } from '../../lib/runtime/events/envelope.js';
import family from '../fixtures/family/app.js';
import { appWith, boxOffice, handle, treeOf } from './apps.js';
import { asJson } from './described.js';

const Knot = z.object({
  tree: treeOf(z.string()).describe('A tree'),
  named: z.int().meta({ id: 'a b/c' }),
  pair: z.tuple([z.string(), z.int()]),
  get next() {
    return Knot.optional();
  },
});
const knotted = appWith({ data: Knot, state: Knot, input: Knot });
const opaque = appWith({ data: v.object({}), input: v.object({}) });
const timed = boxOffice(({ timer, subscription, schedule, orFlag }) => ({
  subscriptions: [subscription('Mail', { ...orFlag, rateLimit: { count: 20, per: '1s' } })],
  schedules: [schedule('Tidy', orFlag)],
  timers: [
    timer('Expire', orFlag),
    timer('Remind', { handle, rateLimit: { count: 1, per: '1m', key: () => '' }, concurrency: { limit: 2 } }),
  ],
}));

describe.for(
  Object.entries({
    shop,
    rentals,
    tickets,
    family,
    timers: timed,
    'recursive schemas': knotted,
    'no JSON Schema': opaque,
  }),
)('%s', ([, app]) => {
  it('gives valid OpenAPI 3.1, with every route', async () => {
    const document = asJson(openApiOf(app, '1').document);
    const validator = new Validator();

    expect(await validator.validate(document)).toEqual({ valid: true });
    expect(validator.version).toBe('3.1');
    expect(Object.values(document.paths).flatMap((path) => Object.keys(Object(path)))).toHaveLength(
      // A route with an id is described twice: with that in the path, and in the query.
      app.modules
        .flatMap(routesOf)
        .reduce((sum, { kind }) => sum + (['read', 'run', 'cancel'].includes(kind) ? 2 : 1), 0),
    );
  });

  it('gives valid AsyncAPI 3, with every event', async () => {
    const { document, diagnostics } = await new Parser().parse(JSON.stringify(asyncApiOf(app, '1').document));

    expect(diagnostics.filter(({ severity }) => severity < 2)).toEqual([]);
    expect(
      document
        ?.channels()
        .all()
        .map((channel) => channel.address()),
    ).toEqual(app.modules.flatMap(({ emits }) => emits.map(({ name }) => name)));
  });
});

it('keeps the meaning of recursive schemas, definitions and tuples in both documents', () => {
  const knot = (leaf: unknown, more = {}) => ({
    tree: { value: '', children: [{ value: leaf, children: [] }] },
    named: 1,
    pair: ['', 1],
    ...more,
  });
  const values = [
    knot('', { next: knot('') }),
    knot('', { next: knot(1) }),
    knot('', { named: '' }),
    knot('', { pair: [1, 1] }),
  ];
  const open = asJson(openApiOf(knotted, '1').document);
  const { schema } = open.paths['/sales/Place'].post.requestBody.content['application/json'];
  const isInput = new Ajv2020({ strict: false }).compile({ ...schema, components: open.components });
  const { channels, components } = asJson(asyncApiOf(knotted, '1').document);
  const type = 'sales.v1.Placed';
  const isEvent = formats
    .default(new Ajv({ strict: false }))
    .compile({ ...channels[type].messages[type].payload, components });
  const meta = asJson({ id: crypto.randomUUID(), type, time: new Date(), correlationId: 'c', hops: 0 });

  expect(values.map((value) => isInput(value))).toEqual([true, false, false, false]);
  expect(values.map((value) => isEvent(JSON.parse(writeEnvelope(meta, JSON.stringify(value)))))).toEqual([
    true,
    false,
    false,
    false,
  ]);
});

it("gives each route the security of its auth, and the schema of a view's output in place of the state's", () => {
  const { paths, components } = asJson(openApiOf(rentals, '1').document);
  const operations = ['/rentals/StockItem', '/rentals/BookRental', '/webhooks/payments'].map(
    (path) => paths[path].post,
  );
  const { schema } = paths['/rentals/Rental/{id}'].get.responses[200].content['application/json'];

  expect(operations.map(({ security }) => security)).toEqual([[{ iam: [] }], [{ jwt: [] }], []]);
  expect(paths['/rentals/Item/{id}'].get.security).toEqual([]);
  expect(operations[0].parameters.map(({ name }) => name)).toEqual(['Idempotency-Key', 'Correlation-Id']);
  const { properties } = components.schemas[schema.properties.state.$ref.split('/').at(-1)];
  expect(Object.keys(properties)).toEqual(['sku', 'amount_cents', 'status']);
});

const tidy = { schedules: [schedule('__tidy__', { cron: '*/5 * * * *', handle })] };

it('lists publishers, subscriptions, listeners and schedules in AsyncAPI', () => {
  const document = asJson(asyncApiOf(appWith({ mail: tidy }), '1').document);

  expect(Object.values(document.operations)).toMatchObject([
    { action: 'send', title: 'Place' },
    { action: 'receive', title: 'Mail' },
    { action: 'receive', title: 'Note' },
  ]);
  expect(document['x-eventspine-schedules']).toEqual([
    { name: '__tidy__', module: 'mail', cron: '*/5 * * * *', timezone: 'UTC' },
  ]);
});

it('gives timers, fallbacks and rate limits in AsyncAPI, and names no task', () => {
  const document = asJson(asyncApiOf(timed, '1').document);

  expect(document['x-eventspine-timers']).toEqual([
    { name: 'Expire', module: 'box', aggregate: 'Hold', command: 'Release', fallback: 'Flag' },
    {
      name: 'Remind',
      module: 'box',
      aggregate: 'Hold',
      rateLimit: { count: 1, perMs: 60_000, keyed: true },
      concurrency: { limit: 2, keyed: false },
    },
  ]);
  expect(document['x-eventspine-schedules']).toMatchObject([{ name: 'Tidy', fallback: 'Flag' }]);
  expect(document.operations['box.subscription.Mail.box.v1.Held']['x-eventspine']).toMatchObject({
    fallback: 'Flag',
    rateLimit: { count: 20, perMs: 1000, keyed: false },
  });
  expect(JSON.stringify(document)).not.toContain('eventspine.task');
});

it('draws timers from their aggregate, fallbacks and rate limits in a flowchart', () => {
  expect(mermaidOf(timed).split('\n')).toEqual([
    'flowchart LR',
    '  subgraph n0["box"]',
    '    n1(["box.v1.Held"])',
    '    n2["Release"]',
    '    n3["Flag"]',
    '    n4[("Hold")]',
    '    n5{{"Mail<br/>after 1h<br/>at most 20 per 1s"}}',
    '    n6{{"Tidy<br/>0 3 #42; #42; #42; UTC"}}',
    '    n7{{"Expire<br/>timer"}}',
    '    n8{{"Remind<br/>timer<br/>at most 1 per 1m for each key"}}',
    '  end',
    '  n2 --> n1',
    '  n1 --> n5',
    '  n5 --> n2',
    '  n5 -.->|on failure| n3',
    '  n6 --> n2',
    '  n6 -.->|on failure| n3',
    '  n4 --> n7',
    '  n7 --> n2',
    '  n7 -.->|on failure| n3',
    '  n4 --> n8',
  ]);
});

it('keeps keywords and Markdown in names as text in a flowchart', () => {
  expect(mermaidOf(appWith({ module: 'end', mail: tidy })).split('\n')).toEqual([
    'flowchart LR',
    '  subgraph n0["sales"]',
    '    n1(["sales.v1.Placed"])',
    '    n2["Place"]',
    '    n3("Note<br/>listener")',
    '  end',
    '  subgraph n4["end"]',
    '    n5{{"Mail"}}',
    '    n6{{"#95;#95;tidy#95;#95;<br/>#42;#47;5 #42; #42; #42; #42; UTC"}}',
    '  end',
    '  n2 --> n1',
    '  n1 -.-> n3',
    '  n1 --> n5',
  ]);
});
