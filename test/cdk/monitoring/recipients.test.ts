// What `doctor` finds for real templates, against a stand-in for CloudFormation and SNS.
import { text } from 'node:stream/consumers';
import { Stack } from 'aws-cdk-lib';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { Backbone, System } from 'eventspine/cdk';
import { expect, onTestFinished, test } from 'vitest';
import { cloudFormationStacks } from '../../../lib/aws/cloudformation.js';
import { openRunningApp } from '../../../lib/aws/running-app.js';
import { serve } from '../../../lib/local/http-server.js';
import { clientConfig } from '../../../lib/local/offline.js';
import { checkAlarms } from '../../../lib/operator/alarms.js';
import { pair } from '../fixture/modules.js';
import { entry, inspect, newApp, synth } from '../synth.js';

const TOPIC = 'arn:aws:sns:us-east-1:000000000000:alarms';
const CONFIRMED = [`${TOPIC}:1`];

const xml = (value: unknown): string => {
  if (Array.isArray(value)) return value.map((member) => xml({ member })).join('');
  if (typeof value !== 'object') return String(value).replace(/[&<>]/g, (char) => `&#${char.charCodeAt(0)};`);
  return Object.entries(value)
    .map(([name, content]) => (content === undefined ? '' : `<${name}>${xml(content)}</${name}>`))
    .join('');
};

/** @param subscriptions the ARNs of TOPIC's, which come one to a page. Without them, SNS refuses. */
async function check(stacks, subscriptions?: string[]) {
  const valueIn = (name: string, id: string) => (stacks[name].resources[id]?.Type === 'AWS::SNS::Topic' ? TOPIC : id);
  const outputsOf = (name: string) =>
    Object.entries(stacks[name].outputs).map(([OutputKey, { Value, Export }]) => ({
      OutputKey,
      OutputValue: valueIn(name, Value.Ref ?? ''),
      ExportName: Export?.Name,
    }));
  const results = {
    GetTemplate: ({ StackName }) => ({ TemplateBody: JSON.stringify({ Resources: stacks[StackName].resources }) }),
    ListStackResources: ({ StackName }) => ({
      StackResourceSummaries: Object.keys(stacks[StackName].resources).map((id) => ({
        LogicalResourceId: id,
        PhysicalResourceId: valueIn(StackName, id),
      })),
    }),
    DescribeStacks: ({ StackName }) => ({
      Stacks: [
        {
          StackId: `arn:aws:cloudformation:us-east-1:000000000000:stack/${StackName}/1`,
          Outputs: outputsOf(StackName),
          Parameters: (stacks[StackName].parameters ?? []).map((ParameterKey) => ({
            ParameterKey,
            ResolvedValue: /topic/.test(ParameterKey) ? TOPIC : '1',
          })),
        },
      ],
    }),
    ListExports: () => ({
      Exports: Object.keys(stacks)
        .flatMap(outputsOf)
        .map(({ ExportName, OutputValue }) => ({ Name: ExportName, Value: OutputValue })),
    }),
    ListSubscriptionsByTopic: ({ TopicArn, NextToken = 0 }) => {
      const [at, all] = [Number(NextToken), TopicArn === TOPIC ? subscriptions : undefined];
      const Subscriptions = all?.slice(at, at + 1).map((SubscriptionArn) => ({ SubscriptionArn }));
      return all && { Subscriptions, NextToken: at + 1 < all.length ? at + 1 : undefined };
    },
  };
  const server = await serve(async (request, response) => {
    const { Action, ...input } = Object.fromEntries(new URLSearchParams(await text(request)));
    const result = results[Action](input);
    if (result) response.end(xml({ [`${Action}Response`]: { [`${Action}Result`]: result } }));
    else response.writeHead(403).end(xml({ ErrorResponse: { Error: { Code: 'AuthorizationError', Message: 'No' } } }));
  });
  onTestFinished(() => server.stop());
  const config = clientConfig(server.url);
  const app = await openRunningApp(Object.keys(stacks)[0], cloudFormationStacks(config), config);
  return checkAlarms(app.alarms);
}

const plain = synth();
const count = plain.all('CloudWatch::Alarm').length;

test.each([
  [[], `aws sns subscribe --region us-east-1 --topic-arn ${TOPIC}`],
  [['Deleted'], 'The topic has no subscription'],
  [['PendingConfirmation'], 'Open the link in the message'],
  [undefined, 'sns:ListSubscriptionsByTopic'],
])('a topic with the subscriptions %j is one problem, with its fix', async (subscriptions, fix) => {
  const { problems } = await check({ Test: plain }, subscriptions);
  expect(problems).toEqual([expect.stringContaining(fix)]);
  expect(problems[0]).toContain(`${count} alarms`);
});

test('one confirmed subscription is enough, on whichever page', async () => {
  expect(await check({ Test: plain }, ['PendingConfirmation', ...CONFIRMED])).toEqual({ count, problems: [] });
});

test.each([
  [{ AlarmActions: undefined }, ['no enabled action']],
  [{ ActionsEnabled: false }, ['no enabled action']],
  [{ AlarmActions: [{ 'Fn::If': ['Live', TOPIC, TOPIC] }] }, ['does not show which topic']],
  [{ AlarmActions: [`${TOPIC}-gone`, 'arn:aws:lambda:us-east-1:000000000000:function:page'] }, []],
  [{ AlarmActions: undefined, AlarmDescription: "The user's own" }, []],
])('an alarm with %j has the problems %j', async (override, expected) => {
  const resources = structuredClone(plain.resources);
  const [{ id }] = plain.all('CloudWatch::Alarm');
  Object.assign(resources[id].Properties, override);
  const { problems } = await check({ Test: { ...plain, resources } }, CONFIRMED);
  expect(problems).toEqual(expected.map((problem) => expect.stringMatching(`the alarm ${id}.*${problem}`)));
});

function apart(backboneOf: (own: Stack, shared: Stack) => unknown, context = {}) {
  const root = newApp(context);
  const [own, shared] = [new Stack(root, 'Own'), new Stack(root, 'Shared')];
  new System(own, 'System', { backbone: backboneOf(own, shared), app: pair, module: 'right', entry });
  const { template } = root.synth().getStackByName('Own');
  return { Own: { ...inspect(own), parameters: Object.keys(template.Parameters) }, Shared: inspect(shared) };
}

const inOtherStack = (_: Stack, shared: Stack) => new Backbone(shared, 'Backbone');
const byArn = (_: Stack, shared: Stack) => {
  const alarmTopic = Topic.fromTopicArn(shared, 'Topic', shared.formatArn({ service: 'sns', resource: 'alarms' }));
  return new Backbone(shared, 'Backbone', { alarmTopic });
};

test.each([
  ['an export of another stack', () => apart(inOtherStack)],
  ['an output of another stack', () => apart(inOtherStack, { '@aws-cdk/core:defaultCrossStackReferences': 'weak' })],
  ['an ARN with the account and region left open', () => apart(byArn)],
  ["another repository's backbone", () => apart((own) => Backbone.fromName(own, 'Backbone', 'shared'))],
])('the topic is found through %s', async (_, stacksOf) => {
  const stacks = stacksOf();
  expect((await check(stacks, CONFIRMED)).problems).toEqual([]);
  expect((await check(stacks, [])).problems).toEqual([expect.stringContaining(`--topic-arn ${TOPIC} `)]);
});
