// Workflows over HTTP, in `eventspine check` and in the exported documents.
import { defineModule, expose } from 'eventspine';
import { createTestApp } from 'eventspine/testing';
import { expect, test } from 'vitest';
import tickets from '../../examples/tickets/app.js';
import { asyncApiOf } from '../../lib/contracts/asyncapi.js';
import { mermaidOf } from '../../lib/contracts/mermaid.js';
import { openApiOf } from '../../lib/contracts/openapi.js';
import { assembleApp } from '../../lib/model/app.js';
import { Add, Drop, declare, fail, Note, NoteIf, Poked, Replied, Started } from '../runtime/workflows/flows.js';
import { compare } from './apps.js';

const moduleWith = (more) => defineModule('flows', { commands: [Note, Add, Drop], useCases: [NoteIf], ...more });
const appOf = (options?) =>
  assembleApp(
    'app',
    [moduleWith({ workflows: options ? [declare(fail, options).Flow] : [] })],
    [Started, Replied, Poked],
  );

test.each([
  ['nothing', {}, {}, []],
  ['a removed workflow', {}, undefined, ['warning workflow_removed']],
  ['events that are no longer awaited', {}, { awaits: [] }, ['warning await_removed', 'warning await_removed']],
  ['another start event', { awaits: [] }, { on: Poked, awaits: [] }, ['warning start_removed']],
  ['one more start event', { awaits: [] }, { on: [Started, Poked], awaits: [] }, []],
  ['a lower version', { version: 2 }, {}, ['break version_lowered']],
])('check: %s', (_, before, after, expected) => {
  const { findings } = compare(appOf(before), appOf(after));
  expect(findings.filter(({ level }) => level !== 'note').map(({ level, code }) => `${level} ${code}`)).toEqual(
    expected,
  );
});

test('a run is served through allow and view, and one that is refused looks like none', async () => {
  const { Flow } = declare(async ({ id }) => (id === 'bad' ? fail() : { shown: 1, secret: 2 }));
  const allow = ({ event }) => event.text === 'mine';
  const http = [expose(Flow, { auth: 'public', allow, view: ({ result }) => result.shown })];
  const app = createTestApp(moduleWith({ workflows: [Flow], http }));
  for (const [id, text] of [
    ['good', 'mine'],
    ['bad', 'mine'],
    ['other', 'theirs'],
  ])
    await app.deliver(Started, { id, text });
  const [good, bad, other, none] = await Promise.all(
    ['good', 'bad', 'other', 'none'].map((id) => app.get(`/flows/Flow/${id}`)),
  );
  expect(good.body).toEqual({ id: 'good', revision: 1, stuck: false, status: 'completed', result: 1 });
  expect(bad.body).toEqual({
    id: 'bad',
    revision: 1,
    stuck: false,
    status: 'failed',
    error: { code: 'no', message: 'It is refused.' },
  });
  expect([other.status, none.status]).toEqual([404, 404]);
});

test('the documents show what a workflow starts on, awaits, emits and serves', () => {
  expect(openApiOf(tickets, '1').document.paths['/box/Checkout/{id}'].get.operationId).toBe('box.Checkout.run');
  const operations = Object.entries(asyncApiOf(tickets, '1').document.operations).filter(([name]) =>
    name.includes('.Checkout.'),
  );
  expect(operations.map(([, one]) => one['x-eventspine-workflow'] ?? one.action).sort()).toEqual([
    'awaits',
    'send',
    'starts',
  ]);
  expect(mermaidOf(tickets)).toContain('|awaits|');
});
