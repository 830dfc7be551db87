// Asks an evaluator that this project did not write what a template's policies allow.
import { runUnsafeSimulation } from '@cloud-copilot/iam-simulate';
import { ACCOUNT, REGION } from '../../lib/local/offline.js';

type Json = ReturnType<typeof JSON.parse>;

export const arn = (service: string, name: string) => `arn:aws:${service}:${REGION}:${ACCOUNT}:${name}`;

const PSEUDO = { 'AWS::Partition': 'aws', 'AWS::Region': REGION, 'AWS::AccountId': ACCOUNT };

const ARNS = {
  'AWS::DynamoDB::Table': (name) => arn('dynamodb', `table/${name}`),
  'AWS::S3::Bucket': (name: string) => `arn:aws:s3:::${name}`,
  'AWS::SQS::Queue': (name) => arn('sqs', name),
  'AWS::Events::EventBus': (name) => arn('events', `event-bus/${name}`),
  'AWS::KMS::Key': (name) => arn('kms', `key/${name}`),
  'AWS::Logs::LogGroup': (name) => arn('logs', `log-group:${name}:*`),
};

/** The policies of a role, with references resolved. A resource with no physical id is named by its logical id. */
export function policiesOf(resources: Json, role: string, physicalIds: Record<string, string> = {}) {
  const nameOf = (id: string) => (physicalIds[id] ?? id).replace(/.*\//, '');
  const resolve = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(resolve);
    if (typeof value !== 'object') return value;
    if (value.Ref) return PSEUDO[value.Ref] ?? nameOf(value.Ref);
    if (value['Fn::Join']) return resolve(value['Fn::Join'][1]).join(value['Fn::Join'][0]);
    if (value['Fn::GetAtt']) {
      const [id, attribute] = value['Fn::GetAtt'];
      const own = ARNS[resources[id].Type]?.(nameOf(id)) ?? arn('other', id);
      return attribute === 'StreamArn' ? `${own}/stream/local` : own;
    }
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, resolve(item)]));
  };
  const attached = Object.values<Json>(resources)
    .filter(({ Type, Properties }) => Type === 'AWS::IAM::Policy' && Properties.Roles?.some(({ Ref }) => Ref === role))
    .map(({ Properties }) => Properties);
  return [...(resources[role].Properties.Policies ?? []), ...attached].map(({ PolicyName, PolicyDocument }) => ({
    name: PolicyName,
    policy: resolve(PolicyDocument),
  }));
}

/** @param keys the partition keys that a DynamoDB request names */
export function simulationOf(policies: Json[], action: string, resource: string, keys: string[] = [], context = {}) {
  return {
    request: {
      principal: `arn:aws:iam::${ACCOUNT}:role/tested`,
      action,
      resource: { resource, accountId: ACCOUNT },
      contextVariables: { ...(keys.length > 0 && { 'dynamodb:LeadingKeys': keys }), ...context },
    },
    identityPolicies: policies,
    serviceControlPolicies: [],
    resourceControlPolicies: [],
  };
}

/** This form is synchronous, and leaves out the evaluator's check that a policy is valid. test/cdk makes that check. */
export function isAllowed(...request: Parameters<typeof simulationOf>): boolean {
  return runUnsafeSimulation(simulationOf(...request), {}) === 'Allowed';
}
