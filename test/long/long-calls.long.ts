// Calls of three minutes, and a thousand at once, under `dev`, with its sweep running. `npm run test:long-calls` runs it.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFailed, onTestFinished } from 'vitest';
import { MINUTE } from '../../lib/model/duration.js';
import { startService } from '../fixtures/long/service.js';
import { spawnDev, tempDir } from '../support/dev-process.js';
import { eventually } from '../support/eventually.js';

const CALL_MS = 3 * MINUTE;

it('a long call starts once, and again within two minutes of a kill', { timeout: 15 * MINUTE }, async () => {
  const service = await startService();
  onTestFinished(service.stop);
  const options = { cwd: 'test/fixtures/long', dataDir: tempDir(), env: { SERVICE_URL: service.url } };
  const dev = spawnDev(options);
  onTestFailed(() => console.log(dev.output.stdout));
  let app = await dev.ready();
  const started = (id: string, count: number) =>
    eventually(() => expect(service.starts(id)).toHaveLength(count), 5 * MINUTE);
  async function finish(id: string) {
    service.answer(id);
    await eventually(async () => expect((await app.get(`/jobs/Work/${id}`)).body.result).toBe(`answer ${id}`));
  }

  // The second call is halfway through when the first has ended.
  for (const id of ['whole', 'killed']) {
    await eventually(async () => expect([200, 201, 409]).toContain((await app.post('/jobs/Ask', { id })).status));
    await started(id, 1);
    await sleep(CALL_MS / 2);
  }
  await finish('whole');
  expect([service.starts('whole').length, service.starts('killed').length]).toEqual([1, 1]);

  await dev.stop('SIGKILL');
  const restartedAt = Date.now();
  app = await spawnDev(options).ready();
  await started('killed', 2);
  const againMs = service.starts('killed')[1] - restartedAt;
  console.log(`The call started again ${Math.round(againMs / 1000)} s after the restart.`);
  expect(againMs).toBeLessThan(2 * MINUTE);
  await finish('killed');
  expect([service.starts('whole').length, service.starts('killed').length]).toEqual([1, 2]);
});

it('1,000 calls side by side run 1,000 times', { timeout: 15 * MINUTE }, async () => {
  const service = await startService();
  onTestFinished(service.stop);
  const dev = spawnDev({ cwd: 'test/fixtures/long', dataDir: tempDir(), env: { SERVICE_URL: service.url } });
  const app = await dev.ready();
  expect((await app.post('/jobs/Ask', { id: 'quick', sideBySide: 1000 })).status).toBeLessThan(300);
  await eventually(async () => expect((await app.get('/jobs/Work/quick')).body.result).toBe(1000), 12 * MINUTE);
  expect(service.starts('quick')).toHaveLength(1000);
});
