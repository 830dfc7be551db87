// The invoices example under `dev --lose 0.3`, killed twice, from its page. `npm run test:invoices` runs it.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { tokenOf } from '../../examples/invoices/stand-ins.js';
import { launchChromium } from '../browser/chromium.js';
import { runCli } from '../support/cli.js';
import { spawnDev, tempDir } from '../support/dev-process.js';
import { eventually } from '../support/eventually.js';
import { pageHost, reportOn, submit } from '../support/invoices.js';

const ROWS = Number(process.env.ROWS ?? 5000);
const TIMEOUT_MS = 600_000 + ROWS * 400;
const headers = { authorization: `Bearer ${tokenOf('uma')}` };

/** Five rows in a hundred are bad, each in its own way. */
function rowAt(at: number) {
  const cents = 100 + at * 137;
  const amount = `${Math.floor(cents / 100)},${String(cents % 100).padStart(2, '0')}`;
  const good = { supplier: `Müller ${at % 7}`, number: `N${at}`, amount, document: `scan-${cents}`, cents };
  const faults = {
    10: { amount: '1.234', problem: 'thousands or decimals' },
    30: { supplier: '', problem: 'supplier is missing' },
    50: { supplier: `Müller ${(at - 1) % 7}`, number: `n${at - 1}`, problem: 'same supplier and number' },
    70: { document: `blurred-${at}`, problem: 'cannot be read' },
    90: { document: `scan-${cents + 1}`, problem: 'but the document says' },
  };
  return { ...good, ...faults[at % 100], row: at + 3 };
}

it('imports each row exactly once, and names every bad one', { timeout: TIMEOUT_MS }, async () => {
  const readings = { begun: 0, open: 0, most: 0 };
  const host = await pageHost({
    api: () => app.url,
    async reading(document) {
      readings.begun++;
      readings.most = Math.max(readings.most, ++readings.open);
      await sleep(document.endsWith('slow') ? 1500 + (readings.begun % 5) * 500 : 50);
      readings.open--;
    },
  });
  const dataDir = tempDir();
  const start = (port: string) =>
    spawnDev({ cwd: 'examples/invoices', dataDir, env: host.env, args: ['--lose', '0.3', '--port', port] });
  let dev = start('0');
  const [app, browser] = await Promise.all([dev.ready(), launchChromium()]);
  onTestFinished(() => browser.close());
  const until = (check) => eventually(check, TIMEOUT_MS);

  const page = await browser.newPage();
  const shown: { time: number; done: number }[] = [];
  await page.exposeFunction('noteShown', (time: number, done: number) => shown.push({ time, done }));
  await page.addInitScript(() => {
    const note = () => window.noteShown(Date.now(), document.querySelector('progress')?.value ?? 0);
    new MutationObserver(note).observe(document, { subtree: true, attributeFilter: ['value'] });
  });
  await page.goto(host.url);

  const rows = Array.from({ length: ROWS }, (_, at) => rowAt(at));
  const lines = rows.map(({ supplier, number, amount, document }) => [supplier, number, amount, document].join(';'));
  const began = Date.now();
  await submit(page, ['\ufeffsupplier;number;amount;document', ';;;', ...lines, '', ''].join('\r\n'));

  const reaches = (share: number) => until(() => expect(shown.at(-1)?.done).toBeGreaterThan(ROWS * share));
  const log = (text: string) =>
    process.stdout.write(`${Math.round((Date.now() - began) / 1000)} s, ${readings.begun} readings: ${text}\n`);
  const ticker = setInterval(() => log(`the page shows ${shown.at(-1)?.done}`), 30_000);
  onTestFinished(() => clearInterval(ticker));
  // The first kill comes amid the readings, and the second when the page has shown most rows.
  for (const isTime of [() => until(() => expect(readings.begun).toBeGreaterThan(ROWS / 4)), () => reaches(0.6)]) {
    await isTime();
    await dev.stop('SIGKILL');
    log('killed');
    dev = start(new URL(app.url).port);
    await dev.ready();
  }
  await page.reload();

  /** Until the import ends. A commit came after the start of the last request that missed it, so these are upper bounds. */
  async function reportLags(label: string, pauseMs: number) {
    const missed: { time: number; done: number }[] = [];
    for (let isOver = false; !isOver; await sleep(pauseMs)) {
      const time = Date.now();
      const { body } = await app.get(`/payables/Import/${new URL(page.url()).hash.slice(1)}`, headers);
      if (body.progress) missed.push({ time, done: body.progress.imported + body.progress.bad });
      isOver = body.stuck || ['completed', 'failed'].includes(body.status);
    }
    await until(async () => expect(await page.getByRole('status').textContent()).toMatch(/^Done|^Failed|^Held/));
    const lags = missed
      .filter(({ done }, at) => missed[at + 1]?.done > done)
      .map(({ time, done }) => shown.find((one) => one.time > time && one.done > done)?.time - time)
      .sort((a, b) => a - b);
    const [median, most] = [lags[lags.length >> 1], lags.at(-1)];
    log(`${label}, the page showed ${lags.length} commits within ${median} ms at the median, and ${most} ms at most`);
  }
  await reportLags('under load', 200);

  const [good, bad] = [rows.filter(({ problem }) => !problem), rows.filter(({ problem }) => problem)];
  const ending = `Done. ${ROWS} of ${ROWS} rows: ${good.length} imported, ${bad.length} bad.`;
  log(`ended, with at most ${readings.most} readings at once`);
  expect(await page.getByRole('status').textContent()).toBe(ending);
  await eventually(async () =>
    expect(await reportOn(page)).toEqual(
      bad.map(({ row, supplier, number, problem }) => [`${row}`, supplier, number, expect.stringContaining(problem)]),
    ),
  );

  const stored = [];
  let cursor = '';
  do {
    const { body } = await app.get(`/payables/Invoice?list=byStatus&by=WAITING&cursor=${cursor}`, headers);
    stored.push(...body.items.map(({ version, state }) => [state.row, state.number, state.cents, version]));
    cursor = body.cursor;
  } while (cursor);
  expect(stored.sort(([a], [b]) => a - b)).toEqual(good.map(({ row, number, cents }) => [row, number, cents, 1]));
  expect(readings.most).toBeLessThanOrEqual(5);
  const { stdout } = await runCli(['runs', 'list', '--stuck', '--json', '--data', dataDir]);
  expect(JSON.parse(stdout).runs).toEqual([]);

  const few = Array.from({ length: 20 }, (_, at) => `Mill,${at},1.00,scan-100-slow`);
  await Promise.all([page.waitForEvent('load'), submit(page, ['supplier,number,amount,document', ...few].join('\n'))]);
  await reportLags('at rest', 50);
  expect(await page.getByRole('status').textContent()).toBe('Done. 20 of 20 rows: 20 imported, 0 bad.');
});
