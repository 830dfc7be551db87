// Of all that user code throws, only the message of a `reject` reaches a caller.
import { aggregate, command, defineModule, event, expose, query, reject, retryLater, workflow } from 'eventspine';
import { createTestApp } from 'eventspine/testing';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { router } from '../../lib/http/router.js';
import { toHttpRequest } from '../../lib/testing/calls.js';
import { startVirtual } from '../support/virtual.js';

const SECRET = 'password=hunter2';
const bug = () => {
  throw new Error(SECRET);
};

function ask(app, module, route: string, parts: object) {
  const request = { ...toHttpRequest(app.runtime, route, {}, {}), ...parts, caller: { kind: 'iam', id: 'ann' } };
  return app.run(router(app.runtime, module)(request));
}

describe.each([
  ['an error', () => new Error(SECRET), 500],
  ['a string', () => SECRET, 500],
  ['retryLater', () => retryLater(SECRET), 409],
])('%s', (_, thrown, status) => {
  const places = [
    'input',
    'id',
    'allow',
    'guard',
    'handle',
    'state',
    'listBy',
    'by',
    'unique',
    'view',
    'output',
    'run',
    'allowList',
  ];
  it.each(places)('that is thrown in %s goes to the log alone', async (place) => {
    const at = (name: string, value: unknown) => () => {
      if (name === place) throw thrown();
      return value;
    };
    const schema = (name: string) => z.object({}).refine(at(name, true));
    const Note = aggregate('Note', schema('state'), {
      listBy: at('listBy', 'x'),
      lists: { all: { by: at('by', 'x') } },
      unique: { name: at('unique', 'x') },
    });
    const Add = command('Add', {
      creates: Note,
      input: schema('input'),
      id: at('id', 'n'),
      guard: at('guard', true),
      handle: at('handle', {}),
    });
    const Ask = query('Ask', { input: z.object({}), output: z.object({}), run: at('run', {}) });
    const http = [
      expose(Add, { allow: at('allow', true), view: at('view', {}), output: schema('output') }),
      expose(Ask),
      expose(Note, { allowList: at('allowList', true) }),
    ];
    const module = defineModule('m', { commands: [Add], queries: [Ask], http });
    const app = startVirtual(module, [], { requestMs: 0 });
    const route = { run: 'GET /m/Ask', allowList: 'GET /m/Note' }[place] ?? 'POST /m/Add';
    const answer = await ask(app, module, route, { query: place === 'allowList' ? { by: 'x' } : {} });
    expect(answer.statusCode).toBe(status);
    expect(JSON.stringify(answer)).not.toContain(SECRET);
    expect(JSON.stringify(app.logs)).toContain(SECRET);
  });
});

describe("a run's route", () => {
  const Started = event('m.v1.Started', z.object({}));
  const moduleOf = (run) => {
    const Pay = workflow('Pay', { on: Started, id: () => 'r', run, retry: { maxAttempts: 1 } });
    return defineModule('m', { workflows: [Pay], http: [expose(Pay)] });
  };
  const failed = (code: string, message: string) => ({ status: 'failed', error: { code, message } });
  const ENDINGS = [
    ['lets it out', (error) => Promise.reject(error), (text) => failed('call_failed', text)],
    [
      'rejects with it',
      ({ message }) => Promise.reject(reject('unpaid', `Sorry: ${message}`)),
      (text) => failed('unpaid', `Sorry: ${text}`),
    ],
    ['returns it', ({ message }) => ({ why: [message] }), (text) => ({ status: 'completed', result: { why: [text] } })],
  ];

  it.each(ENDINGS)('does not show why a call failed, if the run %s', async (_, handle, ending) => {
    const app = createTestApp(moduleOf(({ call }) => call('charge', bug, { onFailure: 'throw' }).catch(handle)));
    await app.deliver(Started, {});
    expect((await app.get('/m/Pay/r')).body).toEqual({
      id: 'r',
      revision: expect.any(Number),
      stuck: false,
      ...ending('"charge" failed.'),
    });
  });

  it('has no such text to show, since the code does not get it', async () => {
    const shout = ({ message }) => message.toUpperCase();
    const app = createTestApp(moduleOf(({ call }) => call('charge', bug, { onFailure: 'throw' }).catch(shout)));
    await app.deliver(Started, {});
    expect((await app.get('/m/Pay/r')).body.result).toBe('"CHARGE" FAILED.');
  });

  it.each(ENDINGS)('does not show it for a run that was stored with it and %s', async (_, __, ending) => {
    const module = moduleOf(() => {});
    const app = startVirtual(module, [Started], { requestMs: 0 });
    const message = `"charge" failed: ${SECRET}`;
    const journal = {
      status: ending(message).status,
      start: { meta: { type: Started.name, time: '2030-01-01T00:00:00.000Z' }, data: {} },
      tools: [{ name: 'charge', kind: 'call', order: 1, refusal: { code: 'call_failed', message } }],
      mailbox: [],
      ending: ending(message),
    };
    app.faults.getAggregate = () => ({ version: 1, state: JSON.stringify(journal) });
    const { body } = await ask(app, module, 'GET /m/Pay/{id+}', { id: 'r' });
    expect(JSON.parse(body)).toEqual({
      id: 'r',
      revision: expect.any(Number),
      stuck: false,
      ...ending('"charge" failed.'),
    });
  });

  it("shows the message of a call's own reject, whatever its code", async () => {
    const declined = () => Promise.reject(reject('call_failed', 'The card was declined.'));
    const app = createTestApp(moduleOf(({ call }) => call('charge', declined)));
    await app.deliver(Started, {});
    expect((await app.get('/m/Pay/r')).body.error.message).toBe('The card was declined.');
  });
});
