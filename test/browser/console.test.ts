// What needs a real local stack: routes, queues, source files and the command line.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, inject, it, onTestFinished } from 'vitest';
import { MARKUP } from '../console/worlds.js';
import { CLI } from '../support/cli.js';
import { spawnDev, tempDir } from '../support/dev-process.js';
import { launchChromium } from './chromium.js';
import { visit } from './visit.js';

const root = resolve(import.meta.dirname, '../..');

function copyOfApp() {
  const cwd = fs.realpathSync(tempDir());
  fs.cpSync(join(root, 'test/fixtures/chain'), cwd, { recursive: true });
  fs.symlinkSync(join(root, 'node_modules'), join(cwd, 'node_modules'));
  const paths = { eventspine: [join(root, 'lib/index.ts')], 'eventspine/*': [join(root, 'lib/*/index.ts')] };
  fs.writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions: { paths } }));
  fs.writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
  return cwd;
}

// One journey, because each step needs the app as the one before left it.
it('sends a command, redrives its dead letter, outlasts a save, and runs from another folder', async () => {
  const cwd = copyOfApp();
  const dev = spawnDev({ cwd, args: ['--dynamodb-endpoint', inject('dynamodbEndpoint')], watch: true });
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const api = await dev.ready();
  const elsewhere = spawn(process.execPath, [...CLI, 'console', '--data', dev.dataDir], { cwd: tempDir() });
  onTestFinished(() => void elsewhere.kill());
  const announced = once(elsewhere.stdout, 'data');
  const { page, link, button, shows, showsAsText, texts, textOf } = await visit(
    browser,
    /Console: (\S+)/.exec(dev.output.stdout)[1],
  );

  await texts('.diagram .title').toEqual(['first', 'second', 'Started', 'Passed', 'PassOn', 'EndOn']);
  await link('Events').click();
  await shows('No events yet');
  await link('Dead letters').click();
  await shows('No dead letters');

  const needs = join(dev.dataDir, 'cure');
  await link('Commands').click();
  await page.locator('[name=id]').fill('');
  await button('Send').click();
  await shows('400 invalid_id');
  await page.locator('[name=id]').fill('one');
  await page.locator('[name=needs]').fill(needs);
  await page.locator('[name=note]').fill(MARKUP);
  await page.keyboard.press('Enter');
  await link('first.v1.Started').click();
  await showsAsText(`PassOn deadDead letter not yet ${MARKUP}`);
  const trace = page.url();

  fs.writeFileSync(needs, '');
  await link('Overview').click();
  await page.locator('.diagram a', { hasText: '1 dead' }).click();
  await page.getByLabel('Select Tally/one').focus();
  await page.keyboard.press('Space');
  await button('Redrive 1').press('Enter');
  await shows('1 done');
  await page.goto(trace);
  await shows(/PassOn done.*second\.v1\.Passed.*EndOn done/);

  const source = fs.readFileSync(join(cwd, 'app.ts'), 'utf8');
  await link('Commands').click();
  await page.locator('[name=id]').fill('typed');
  fs.writeFileSync(join(cwd, 'app.ts'), `const = 1;\n${source}`);
  const other = await visit(browser, /http\S+/.exec(String(await announced))[0], '#/commands/third/End');
  await other.shows(/could not be loaded.*app\.ts:1:6.*Expected identifier/);

  fs.writeFileSync(
    join(cwd, 'app.ts'),
    source.replace('id: z.string(),', 'id: z.string(), added: z.int().optional(),'),
  );
  // Nothing prompts this refresh but the page's own timer.
  await page.bringToFront();
  await expect.poll(() => textOf('main form')).toMatch('added');
  expect([await page.locator('[name=id]').inputValue(), await page.locator('[name=needs]').inputValue()]).toEqual([
    'typed',
    needs,
  ]);
  await other.shows('It has no route');
  await other.page.reload();
  await other.shows('It has no route');
  await other.page.locator('[name=id]').fill('one');
  await other.button('Send').click();
  await other.shows('It emitted no event');
  expect((await api.get('/third/Tally/one')).body.state.count).toBe(2);

  await dev.stop('SIGKILL');
  await shows('eventspine is not answering');
});
