import { Stack, Validations } from 'aws-cdk-lib';
import { DomainName } from 'aws-cdk-lib/aws-apigatewayv2';
import { Certificate } from 'aws-cdk-lib/aws-certificatemanager';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Code, Function as Lambda, Runtime } from 'aws-cdk-lib/aws-lambda';
import { AwsSolutionsChecks } from 'cdk-nag';
import { defineApp } from 'eventspine';
import { Backbone, EventSpine } from 'eventspine/cdk';
import { describe, expect, test } from 'vitest';
import app from '../fixture/desk.js';
import { arnOf, inspect, newApp, validateTemplates } from '../synth.js';

validateTemplates();

const entry = 'test/cdk/fixture/desk.ts';
const jwt = { issuer: 'https://issuer.invalid', audience: ['web'], scopes: ['desk'] };
const root = newApp({ '@aws-cdk/core:validateAgainstDefaultRules': true });
const stack = new Stack(root, 'Test');
const vpc = Vpc.fromVpcAttributes(stack, 'Vpc', {
  vpcId: 'vpc-12345678',
  availabilityZones: ['us-east-1a'],
  privateSubnetIds: ['subnet-12345678'],
  privateSubnetRouteTableIds: ['rtb-12345678'],
});
const certificate = Certificate.fromCertificateArn(stack, 'Cert', 'arn:aws:acm:us-east-1:000000000000:certificate/1');
const spine = new EventSpine(stack, 'Spine', {
  app,
  entry,
  jwt,
  cors: { origins: ['https://App.example.com/', 'http://localhost:5173'], headers: ['X-Tenant'] },
  throttle: { rateLimit: 50, burstLimit: 100 },
  domain: { domainName: new DomainName(stack, 'Domain', { domainName: 'api.example.com', certificate }) },
  apis: { desk: { reservedConcurrency: 20, vpc } },
  subscribers: { Nightly: { timeout: '5m', vpc } },
  relay: { memorySize: 1024, vpc },
  sweepers: { memorySize: 256, vpc },
});

function ownFunction(label) {
  const role = new Role(stack, `${label}Role`, { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
  const code = Code.fromInline('exports.handler = async () => {};');
  const made = new Lambda(stack, label, { runtime: Runtime.NODEJS_24_X, handler: 'index.handler', code, role });
  made.node.defaultChild.addMetadata('eventspine', { label });
  Validations.of(made).acknowledge({ id: 'AwsSolutions-L1', reason: 'The runtime is pinned.' });
  return made;
}
const everywhere = ownFunction('everywhere');
spine.grantDispatch(everywhere);
spine.system('diary').grantDispatch(ownFunction('diarist'));
const nightly = spine.system('diary').subscription('Nightly').function;
nightly.addEnvironment('REPORTS', 'reports');
nightly.addToRolePolicy(new PolicyStatement({ actions: ['s3:PutObject'], resources: ['arn:aws:s3:::reports/last'] }));
// Synthesis fails on any finding.
Validations.of(root).addPlugins(new AwsSolutionsChecks(root));

const { all, one, fn, queue, statements } = inspect(stack);
const allowing = (label, action) => statements(label).filter(({ Action }) => [Action].flat().includes(action));
const keysFor = (label, action) =>
  allowing(label, `dynamodb:${action}`).flatMap(
    ({ Condition }) => Condition['ForAllValues:StringLike']['dynamodb:LeadingKeys'],
  );
const backbone = (props) => () => new Backbone(new Stack(newApp(), 'Test'), 'B', props);

describe('the HTTP API', () => {
  test('each route is authorised as it is exposed', () => {
    const authorizer = one('ApiGatewayV2::Authorizer');
    expect(authorizer.JwtConfiguration).toEqual({ Issuer: jwt.issuer, Audience: ['web'] });
    const routes = all('ApiGatewayV2::Route').map((route) => [
      route.RouteKey,
      [route.AuthorizationType, route.AuthorizerId?.Ref, route.AuthorizationScopes].filter(Boolean),
    ]);
    expect(Object.fromEntries(routes)).toEqual({
      'POST /desk/Open': ['NONE'],
      'GET /desk/Ticket': ['JWT', authorizer.id, ['desk']],
      'GET /desk/Ticket/{id+}': ['JWT', authorizer.id, ['desk']],
      'POST /diary/Note': ['AWS_IAM'],
    });
  });

  test('a JWT route with no authorizer is an error that names the route and the option', () => {
    expect(() => new EventSpine(new Stack(newApp(), 'Test'), 'Spine', { app, entry })).toThrow(
      /GET \/desk\/Ticket.*jwt: \{ issuer, audience \}/,
    );
  });

  test('CORS names origins as a browser does, and covers the headers that the routes use', () => {
    expect(one('ApiGatewayV2::Api').CorsConfiguration).toMatchObject({
      AllowOrigins: ['https://app.example.com', 'http://localhost:5173'],
      AllowHeaders: expect.arrayContaining(['authorization', 'content-type', 'idempotency-key', 'x-tenant']),
      AllowMethods: ['GET', 'POST', 'DELETE'],
      ExposeHeaders: ['correlation-id', 'retry-after'],
    });
  });

  test('the stage is throttled and mapped to the domain', () => {
    const stage = one('ApiGatewayV2::Stage');
    expect(stage.DefaultRouteSettings).toEqual({ ThrottlingRateLimit: 50, ThrottlingBurstLimit: 100 });
    expect(one('ApiGatewayV2::ApiMapping')).toMatchObject({
      DomainName: { Ref: one('ApiGatewayV2::DomainName').id },
      DependsOn: expect.arrayContaining([stage.id]),
    });
  });

  test.each([
    [{ jwt: { ...jwt, issuer: 'issuer.invalid' } }, 'Give the https:// URL'],
    [{ jwt: { ...jwt, audience: 'web' } }, '"audience" must list'],
    [{ cors: { origins: ['app.example.com'] } }, 'is not an origin'],
    [{ cors: { origins: ['https://example.com/app'] } }, 'is not an origin'],
    [{ cors: { origins: ['https://*.example.com'] } }, 'is not an origin'],
    [{ throttle: { rateLimit: 10 } }, 'give both'],
    [{ relay: { timeout: '1s' } }, 'unknown option "timeout"'],
  ])('%j is refused', (props, message) => expect(backbone(props)).toThrow(message));
});

describe('grants', () => {
  test('only a function that can list may query the list index, and only for its module', () => {
    const listers = all('Lambda::Function')
      .map(({ Metadata }) => Metadata.eventspine.label)
      .filter((label) => JSON.stringify(statements(label)).includes('/index/list'));
    expect(listers.sort()).toEqual(['ByHandler', 'ByUseCase', 'desk api', 'everywhere']);
    for (const label of listers) {
      const dispatches = label === 'ByHandler' ? ['R#desk#ByHandler#*'] : [];
      expect(keysFor(label, 'Query')).toEqual([...dispatches, 'A#desk#*', 'M#desk']);
      expect(keysFor(label, 'BatchGetItem')).toContain('A#desk#*');
    }
  });

  test("grantDispatch gives the table's name, and the partitions of the app or of one module", () => {
    expect(fn('diarist').Environment.Variables).toEqual({
      EVENTSPINE_TABLE: { Ref: one('DynamoDB::Table').id },
      EVENTSPINE_RETENTION_MS: '2592000000',
    });
    expect(keysFor('diarist', 'PutItem')).toEqual(['A#diary#*', 'O#eventspine.task.diary.*', 'E#diary#*', 'K#diary#*']);
    expect(keysFor('everywhere', 'PutItem')).toEqual([
      'A#desk#*',
      'O#desk.*',
      'O#eventspine.task.desk.*',
      'E#desk#*',
      'A#diary#*',
      'O#eventspine.task.diary.*',
      'E#diary#*',
      'K#desk#*',
      'K#diary#*',
    ]);
    expect(keysFor('everywhere', 'ConditionCheckItem')).toEqual(['A#desk#*']);
  });

  test('a function cannot be granted a second backbone, and a role cannot be granted one', () => {
    const diaryOnly = defineApp('other', { modules: [app.modules[1]] });
    const other = new EventSpine(new Stack(newApp(), 'Other'), 'Spine', { app: diaryOnly, entry });
    for (const taken of [everywhere, nightly]) {
      expect(() => other.grantDispatch(taken)).toThrow('already uses the table of Test/Spine/Backbone');
    }
    expect(() => other.grantDispatch(everywhere.role)).toThrow('needs a Lambda function');
  });

  test("a schedule's sweeper writes its rows and sends to its queue, reads no outbox, and is watched", () => {
    expect(keysFor('diary sweeper', 'PutItem')).toEqual(['C#diary', 'D#diary#*', 'M#diary']);
    expect(JSON.stringify(statements('diary sweeper'))).not.toContain('O#');
    expect(allowing('diary sweeper', 'sqs:SendMessage')).toMatchObject([{ Resource: arnOf(queue('Nightly')) }]);
    expect(one('Events::Rule', ({ id }) => id.includes('Nightly')).EventPattern.source).toEqual(['eventspine']);
    expect(all('CloudWatch::Alarm').filter(({ id }) => id.includes('Nightly'))).toHaveLength(7);
  });
});

describe('generated functions', () => {
  test("a schedule's function takes a grant, a variable and a timeout, which its queue follows", () => {
    expect(fn('Nightly')).toMatchObject({ Timeout: 300, Environment: { Variables: { REPORTS: 'reports' } } });
    expect(allowing('Nightly', 's3:PutObject')).toHaveLength(1);
    expect(queue('Nightly').VisibilityTimeout).toBe(1800);
  });

  test('an api takes a cap, and the relay and sweepers take memory', () => {
    expect(fn('desk api').ReservedConcurrentExecutions).toBe(20);
    expect([fn('relay').MemorySize, fn('desk sweeper').MemorySize]).toEqual([1024, 256]);
  });

  test('a function in a VPC may attach to it, and no other may', () => {
    for (const label of ['desk api', 'Nightly', 'relay', 'diary sweeper']) {
      expect(fn(label).VpcConfig.SubnetIds).toEqual(['subnet-12345678']);
      expect(allowing(label, 'ec2:CreateNetworkInterface')).toHaveLength(1);
    }
    expect(allowing('diary api', 'ec2:CreateNetworkInterface')).toEqual([]);
  });
});
