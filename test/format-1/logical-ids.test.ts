// CloudFormation replaces a resource whose logical id or name changes, and what it held is lost.
// If this fails, fix the constructs. Never edit logical-ids.json.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Stack } from 'aws-cdk-lib';
import { Backbone, EventSpine, System } from 'eventspine/cdk';
import { expect, test } from 'vitest';
import { inspect, newApp } from '../cdk/synth.js';
import app from './logical-ids-app.js';

const STATEFUL = ['DynamoDB::Table', 'Events::EventBus', 'SQS::Queue', 'Lambda::EventSourceMapping'];
const entry = join(import.meta.dirname, 'logical-ids-app.ts');

const root = newApp();
const [whole, shared, own] = ['Whole', 'Shared', 'Own'].map((name) => new Stack(root, name));
new EventSpine(whole, 'Spine', { app, entry });
new System(own, 'System', { backbone: new Backbone(shared, 'Backbone'), app, module: 'archive', entry });

function statefulIn(stack) {
  const { all } = inspect(stack);
  const found = STATEFUL.flatMap((type) =>
    all(type).map(({ id, Name, TableName, QueueName }) => [id, { type, name: Name ?? TableName ?? QueueName ?? null }]),
  );
  return Object.fromEntries(found);
}

test('what holds state keeps the logical ids and names of format 1, in one stack or several', () => {
  const frozen = JSON.parse(readFileSync(join(import.meta.dirname, 'logical-ids.json'), 'utf8'));
  expect({ Whole: statefulIn(whole), Shared: statefulIn(shared), Own: statefulIn(own) }).toMatchObject(frozen);
});
