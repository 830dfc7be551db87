import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { EventSpine } from 'eventspine/cdk';
import { afterAll, expect, vi } from 'vitest';
import { pair } from './fixture/modules.js';

export const entry = join(import.meta.dirname, 'fixture/app.ts');

// CDK's own validation takes seconds for each app, so only the tests that are about it turn it on.
vi.stubEnv('CDK_VALIDATION', 'false');
export const validateTemplates = () => vi.stubEnv('CDK_VALIDATION', 'true');

const scratch = mkdtempSync(join(tmpdir(), 'eventspine-cdk-'));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

export const newFolder = () => mkdtempSync(join(scratch, 'out-'));
export const newApp = (context = {}) => new App({ outdir: newFolder(), context });

/** Finds resources by what they are for, so that a test does not depend on what else is in the stack. */
export function inspect(stack) {
  const { Resources: resources, Outputs: outputs = {} } = Template.fromStack(stack).toJSON();
  const all = (type) =>
    Object.entries(resources)
      .filter(([, { Type }]) => Type === `AWS::${type}`)
      .map(([id, { Properties, ...rest }]) => ({ id, ...rest, ...Properties }));
  const one = (type, fits = () => true) => {
    const found = all(type).filter(fits);
    expect(found, type).toHaveLength(1);
    return found[0];
  };
  const at = (type, reference) => one(type, ({ id }) => id === (reference.Ref ?? reference['Fn::GetAtt'][0]));
  const fn = (label) => one('Lambda::Function', ({ Metadata }) => Metadata?.eventspine?.label === label);
  const mapping = (label) => one('Lambda::EventSourceMapping', ({ FunctionName }) => FunctionName.Ref === fn(label).id);
  const queue = (label) => at('SQS::Queue', mapping(label).EventSourceArn);
  const deadLetters = (label) => at('SQS::Queue', queue(label).RedrivePolicy.deadLetterTargetArn);
  const statements = (label) => {
    const role = at('IAM::Role', fn(label).Role);
    const attached = all('IAM::Policy').filter(({ Roles }) => Roles.some(({ Ref }) => Ref === role.id));
    return [...(role.Policies ?? []), ...attached].flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
  };
  return { resources, outputs, all, one, at, fn, mapping, queue, deadLetters, statements };
}

/** The fixture app in one stack. `props` is given that stack. */
export function synth(props = () => ({})) {
  const stack = new Stack(newApp(), 'Test');
  new EventSpine(stack, 'Spine', { app: pair, entry, ...props(stack) });
  return { stack, ...inspect(stack) };
}

export const arnOf = ({ id }, attribute = 'Arn') => ({ 'Fn::GetAtt': [id, attribute] });
