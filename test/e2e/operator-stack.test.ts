// --stack, against a stand-in for CloudFormation that splits a running template over two stacks and two pages.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { type HttpServer, serve } from '../../lib/local/http-server.js';
import { CLI, runCli } from '../support/cli.js';
import { tempDir } from '../support/dev-process.js';
import { httpClient } from '../support/http.js';
import { type Stack, startStack } from '../support/stack.js';

let stack: Stack;
let cloudFormation: HttpServer;
const element = (name: string, ...content: string[]) => `<${name}>${content.join('')}</${name}>`;

beforeAll(async () => {
  stack = await startStack('test/fixtures/chain/cdk.ts');
  const split = JSON.stringify(stack.template).replace(
    '"systemStacks":["Chain"]',
    '"systemStacks":["Chain","Third","Later"]',
  );
  const resources = Object.entries(JSON.parse(split).Resources);
  const stacks = {
    Chain: resources.filter(([id]) => !id.includes('third')),
    Third: resources.filter(([id]) => id.includes('third')),
    Other: [],
  };
  cloudFormation = await serve(async (request, response) => {
    const { Action, StackName, NextToken } = Object.fromEntries(new URLSearchParams(await text(request)));
    const own = stacks[StackName];
    if (!own) {
      const error = [
        element('Code', 'ValidationError'),
        element('Message', `Stack with id ${StackName} does not exist`),
      ];
      return void response.writeHead(400).end(element('ErrorResponse', element('Error', ...error)));
    }
    const template = JSON.stringify({ Resources: Object.fromEntries(own) }).replace(
      /[&<>]/g,
      (char) => `&#${char.charCodeAt(0)};`,
    );
    const members = own
      .filter((_, index) => index % 2 === (NextToken ? 1 : 0))
      .map(([id]) =>
        element('member', element('LogicalResourceId', id), element('PhysicalResourceId', stack.physicalIds[id] ?? id)),
      );
    const page = [element('StackResourceSummaries', ...members), NextToken ? '' : element('NextToken', 'more')];
    const result = Action === 'GetTemplate' ? [element('TemplateBody', template)] : page;
    response.end(element(`${Action}Response`, element(`${Action}Result`, ...result)));
  });
});
afterAll(() => Promise.all([stack?.stop(), cloudFormation?.stop()]));

const endpoints = () => ({ AWS_ENDPOINT_URL: stack.awsEndpoint, AWS_ENDPOINT_URL_CLOUDFORMATION: cloudFormation.url });
const cli = (...args: string[]) => runCli(args, { env: endpoints() });

it.each(['Chain', 'Third'])('reaches every subscription from the stack %s', async (name) => {
  const { code, stdout } = await cli('doctor', '--stack', name, '--json', '--timeout', '60s');
  const found = JSON.parse(stdout).map(({ subscription, broken }) => [subscription, broken]);
  expect([code, Object.fromEntries(found)]).toEqual([0, { PassOn: null, EndOn: null }]);
});

it.each([
  ['Missing', 'There is no stack "Missing" in this account and region.\n'],
  ['Other', 'The stack "Other" holds no Backbone or System.\n'],
])('explains the stack %s in one line', async (name, stderr) => {
  expect(await cli('status', '--stack', name)).toEqual({ code: 1, stdout: '', stderr });
});

it('says so when no eventspine dev is running', async () => {
  expect(await cli('status', '--data', tempDir())).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('No eventspine dev'),
  });
});

it('serves the console for a stack to its own page alone, and with no way to send a command', async () => {
  const child = spawn(process.execPath, [...CLI, 'console', '--stack', 'Third'], {
    env: { ...process.env, ...endpoints() },
  });
  onTestFinished(() => void child.kill());
  const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(String(await once(child.stdout, 'data')));
  const page = httpClient(url);
  const redrive = '/api/redrive?subscription=PassOn&all';

  expect((await page.get('/api/about')).body).toEqual({ app: 'chain', stack: 'Third' });
  expect((await page.get('/')).headers['content-security-policy']).toMatch("default-src 'none'");
  expect(await page.post(redrive, '', { origin: url })).toMatchObject({ status: 200, body: { count: 0 } });
  const foreign = [
    { host: 'other.example' },
    { origin: 'http://other.example' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
    { 'sec-fetch-site': 'cross-site' },
  ];
  for (const headers of foreign) {
    expect([(await page.get('/api/dead', headers)).status, (await page.post(redrive, '', headers)).status]).toEqual([
      403, 403,
    ]);
  }
  expect([(await page.get(redrive)).status, (await page.post('/api/send', {})).status]).toEqual([404, 404]);
});
