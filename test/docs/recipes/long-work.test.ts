import { aggregate, command, defineApp, defineModule } from 'eventspine';
import { createTestApp, replace, simulate } from 'eventspine/testing';
import { describe, expect, test } from 'vitest';
import { recipe, SEEDS } from './load.js';

describe('the slow model call', async () => {
  const { bills, Bill, InvoiceReceived, Model, ReadInvoice } = await recipe('A slow model call');
  const invoice = { invoice_id: 'i', url: 'https://example.com/i.pdf' };

  async function start() {
    const requests = [];
    const post = ({ signal }) => new Promise((answer) => requests.push({ signal, answer }));
    const app = createTestApp(bills, { services: [replace(Model, { post })], realWait: '20ms' });
    await app.deliver(InvoiceReceived, invoice);
    const answer = async (body, status = 200) => {
      requests.at(-1).answer({ status, ok: status === 200, json: async () => body });
      await app.settle();
    };
    return { app, requests, answer };
  }

  test('asks once for an answer that takes minutes', async () => {
    const { app, requests, answer } = await start();
    await app.advance('239s');
    await answer({ cents: 1250 });
    expect([requests.length, await app.state(Bill, 'i')]).toEqual([
      1,
      { invoice_id: 'i', status: 'READ', cents: 1250 },
    ]);
  });

  test('leaves the invoice to a person after three failures, of which a 429 is none', async () => {
    const { app, requests, answer } = await start();
    await answer({}, 429);
    await app.advance('1m');
    await answer({ cents: 'a lot' });
    await app.advance('1h');
    expect(requests.map(({ signal }) => signal.aborted)).toEqual([false, false, true, true]);
    expect(await app.state(Bill, 'i')).toEqual({ invoice_id: 'i', status: 'NEEDS_A_PERSON' });
  });

  test.each(SEEDS)('records each invoice under the faults of seed %i', async (seed) => {
    const Receive = command('Receive', {
      creates: aggregate('Invoice', InvoiceReceived.schema),
      input: InvoiceReceived.schema,
      emits: [InvoiceReceived],
      handle({ input, emit }) {
        emit(InvoiceReceived, input);
        return input;
      },
    });
    const post = async () => ({ status: 200, ok: true, json: async () => ({ cents: 1 }) });
    await simulate(defineApp('books', { modules: [defineModule('inbox', { commands: [Receive] }), bills] }), {
      seed,
      services: [replace(Model, { post })],
      async workload({ dispatch }) {
        for (const invoice_id of ['a', 'b', 'c']) await dispatch(Receive, { ...invoice, invoice_id });
      },
      invariants: {
        async 'each has a bill, unless its run was cancelled'({ read, runOf }) {
          for (const id of ['a', 'b', 'c'])
            if (!(await read(Bill, id))) expect((await runOf(ReadInvoice, id)).status).toBe('cancelled');
        },
      },
    });
  });
});

describe('the job of hours', async () => {
  const { encoding, Encode, Encoder, VideoEncoded, VideoUploaded } = await recipe('A job of hours');
  const job = { job_id: 'j', video_id: 'v' };
  const done = { ...job, status: 'done', url: 'https://example.com/v.mp4' };

  function start() {
    const encoder = { report: { ...job, status: 'running' }, requests: [] };
    const answering = (name) => async () => {
      encoder.requests.push(name);
      if (encoder.isDown) throw new Error('The encoder answered 503.');
      return encoder.report;
    };
    const fake = { start: answering('start'), ask: answering('ask'), stop: answering('stop') };
    const app = createTestApp(encoding, { services: [replace(Encoder, fake)] });
    return {
      app,
      encoder,
      upload: () => app.deliver(VideoUploaded, { video_id: 'v', url: 'https://example.com/v.mov' }),
      report: (body) => app.postWebhook('encoder', body).then(() => app.settle()),
      status: async () => (await app.runOf(Encode, 'v')).status,
    };
  }

  test('ends with the report of its own job', async () => {
    const { app, encoder, upload, report } = start();
    await upload();
    await report({ ...job, job_id: 'another', status: 'failed' });
    await app.advance('150m');
    await report(done);
    app.expectEmitted(VideoEncoded, { video_id: 'v', url: done.url });
    expect(encoder.requests).toEqual(['start', 'ask', 'ask']);
  });

  test('takes a report that came before the job was known to have started', async () => {
    const { upload, report, status } = start();
    await report(done);
    await upload();
    expect(await status()).toBe('completed');
  });

  test('finds out within the hour if the report is lost', async () => {
    const { app, encoder, upload } = start();
    await upload();
    encoder.report = done;
    await app.advance('1h');
    app.expectEmitted(VideoEncoded, { url: done.url });
  });

  test('takes the report after hours in which the encoder could not be asked', async () => {
    const { app, encoder, upload, report, status } = start();
    await upload();
    encoder.isDown = true;
    await app.advance('150m');
    await report(done);
    expect(await status()).toBe('completed');
    app.expectHandled();
  });

  test.for([
    ['fails', ({ report }) => report({ ...job, status: 'failed' }), 'failed', 'start'],
    ['takes twelve hours', ({ app }) => app.advance('12h'), 'failed', 'stop'],
    ['is cancelled', ({ app }) => app.cancel(Encode, 'v'), 'cancelled', 'stop'],
  ])('stops a job only if it still runs, when it %s', async ([, happen, status, lastRequest]) => {
    const started = start();
    await started.upload();
    await happen(started);
    expect([await started.status(), started.encoder.requests.at(-1)]).toEqual([status, lastRequest]);
  });
});
