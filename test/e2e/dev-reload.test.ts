import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, inject, onTestFinished, test } from 'vitest';
import { CLI, runCli } from '../support/cli.js';
import { spawnDev, tempDir } from '../support/dev-process.js';
import { eventually } from '../support/eventually.js';

const root = resolve(import.meta.dirname, '../..');

function copyOfApp() {
  const cwd = fs.realpathSync(tempDir());
  fs.cpSync(join(root, 'test/local/reloading'), cwd, { recursive: true });
  fs.symlinkSync(join(root, 'node_modules'), join(cwd, 'node_modules'));
  const paths = { eventspine: [join(root, 'lib/index.ts')], 'eventspine/*': [join(root, 'lib/*/index.ts')] };
  fs.writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions: { paths } }));
  fs.writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
  return cwd;
}

test('a save swaps the code and keeps the data, a broken save changes nothing, and Ctrl-C ends a reload', async () => {
  const cwd = copyOfApp();
  const at = (file: string) => join(cwd, file);
  const read = (file: string) => fs.readFileSync(at(file), 'utf8');
  /** As many editors do it. */
  function save(file: string, text: string) {
    fs.mkdirSync(dirname(at(file)), { recursive: true });
    fs.writeFileSync(at(`${file}~`), text);
    fs.renameSync(at(`${file}~`), at(file));
  }
  async function holdReloadOf(text: string) {
    fs.rmSync(at('held.log'), { force: true });
    save('hold.log', '');
    save('app.ts', text);
    await eventually(() => read('held.log'));
  }
  const args = ['--dynamodb-endpoint', inject('dynamodbEndpoint')];
  const dev = spawnDev({ cwd, dataDir: at('.eventspine'), args, watch: true });
  const api = await dev.ready();
  const printed = (pattern: RegExp) => eventually(() => expect(dev.output.stdout).toMatch(pattern));
  async function sqs(action: string, input: object) {
    const headers = { 'x-amz-target': `AmazonSQS.${action}` };
    return (await fetch(api.awsEndpoint, { method: 'POST', headers, body: JSON.stringify(input) })).json();
  }
  const queues = async (name: RegExp) =>
    ((await sqs('ListQueues', {})).QueueUrls as string[]).filter((url) => name.test(url));
  const attributes = async (QueueUrl?: string) =>
    (await sqs('GetQueueAttributes', { QueueUrl, AttributeNames: ['All'] })).Attributes;
  const [dlq] = await queues(/Doomed.*(Dead|Dlq)/i);
  const queue = (await queues(/Doomed/)).find((url) => url !== dlq);

  await api.post('/notes/Write', { id: 'first' });
  await eventually(async () => expect((await attributes(dlq)).ApproximateNumberOfMessages).toBe('1'));
  await sqs('SendMessage', { QueueUrl: queue, MessageBody: '{}', DelaySeconds: 900 });
  expect(await queues(/Early/)).toHaveLength(2);

  // Nothing imports these two.
  save('app.test.ts', "import './app.js';");
  save('scratch.json', '{}');
  fs.mkdirSync(at('below/deeper'), { recursive: true });
  const below = { cwd: at('below/deeper') };
  expect(await runCli(['status'], below)).toMatchObject({ code: 0, stdout: expect.stringContaining('Doomed') });
  const page = spawn(process.execPath, [...CLI, 'console'], below);
  onTestFinished(() => void page.kill());
  const pageUrl = /http\S+/.exec(String(await once(page.stdout, 'data')))?.[0];
  expect(await (await fetch(new URL('api/commands', pageUrl))).text()).toContain('"name":"Write"');

  const good = read('app.ts');
  save('app.ts', `\nconst = 1;\n${good}`);
  await printed(/app\.ts:2:6.*Expected identifier[\s\S]*the old code is still running/);
  expect(dev.output.stdout.match(/^Reloading.*/gm)).toEqual(['Reloading: app.ts changed.']);
  expect((await api.get('/notes/Note/first')).status).toBe(200);

  const slow = api.post('/notes/Write', { id: at('go.log') });
  await printed(/waiting for a file/);

  // The good saves come while the reload of a definition error is under way.
  await holdReloadOf(good.replace('emits: [Written],', ''));
  save('more/word.ts', "export const word = 'new code';");
  save('notes.subscriptions', read('notes.subscriptions').replace('max_attempts 1', 'max_attempts 3'));
  const edited = good.replace("'old code'", 'word').replace('expose(Refuse)', 'expose(Again)');
  save('app.ts', `import { word } from './more/word.js';\n${edited.replaceAll('Early', 'Late')}`);
  fs.rmSync(at('hold.log'));
  await printed(
    /notes\.v1\.Written[^\n]*\nIn .*app\.ts:\d+[\s\S]*still running.*\n(.*\n)*Reloading: app\.ts and 2 more/,
  );

  const statuses = new Set<number | undefined>();
  while (!/^Reloaded/m.test(dev.output.stdout) && dev.output.stdout.split('Not reloaded').length === 3) {
    statuses.add((await api.get('/notes/Note/first')).status);
    await sleep(20);
  }
  expect(dev.output.stdout).toMatch(
    /Reloaded in .*\n {2}- POST \/notes\/Refuse {2}iam\n {2}\+ POST \/notes\/Again {2}iam\n/,
  );
  expect([...statuses]).toEqual([200]);
  save('go.log', '');
  expect((await slow).status).toBe(200);

  expect((await api.post('/notes/Refuse', { id: 'first' })).body.code).toBe('route_not_found');
  expect((await api.post('/notes/Again', { id: 'first' })).status).toBe(200);
  await api.post('/notes/Write', { id: 'second' });
  expect((await api.get('/notes/Note/second')).body.state).toEqual({ by: 'new code' });
  expect((await api.get('/notes/Note/first')).body.state).toEqual({ by: 'old code' });
  await printed(/Late +notes\.v1\.Written.*done/);
  expect(await queues(/Early/)).toEqual([]);
  const kept = await attributes(queue);
  expect(kept.ApproximateNumberOfMessagesDelayed).toBe('1');
  expect(JSON.parse(kept.RedrivePolicy).maxReceiveCount).toBe(8);
  await eventually(async () => expect((await attributes(dlq)).ApproximateNumberOfMessages).toBe('3'));
  expect(read('.eventspine/stack.json')).toContain('POST /notes/Again');
  await eventually(() => expect(fs.readdirSync(at('.eventspine/cdk.out'))).toHaveLength(1));

  save('app.ts', `import './missing.js';\n${read('app.ts')}`);
  await printed(/missing\.js[\s\S]*the old code is still running/);
  save('missing.ts', '');
  await printed(/Reloading: missing\.ts changed\.\n[\s\S]*Reloaded/);

  await holdReloadOf('const = 2;');
  const running = () => execFileSync('ps', ['-Aww', '-o', 'args'], { encoding: 'utf8' });
  expect(running()).toContain(`hold.mjs ${cwd}`);
  const { code, stdout, stderr } = await dev.stop();
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(running()).not.toContain(cwd);
  expect(stdout.match(/^(Reloading|Reloaded|Not reloaded)/gm)?.join(', ')).toBe(
    'Reloading, Not reloaded, Reloading, Not reloaded, Reloading, Reloaded, Reloading, Not reloaded, Reloading, Reloaded, Reloading',
  );
  expect(stdout).not.toMatch(/^\s+at /m);
});
