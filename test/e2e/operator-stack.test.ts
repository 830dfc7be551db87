// --stack, against a stand-in for CloudFormation that splits a running template over two stacks and two pages.
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { type HttpServer, serve } from '../../lib/local/http-server.js';
import { runCli } from '../support/cli.js';
import { tempDir } from '../support/dev-process.js';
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

const cli = (...args: string[]) =>
  runCli(args, { env: { AWS_ENDPOINT_URL: stack.awsEndpoint, AWS_ENDPOINT_URL_CLOUDFORMATION: cloudFormation.url } });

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
