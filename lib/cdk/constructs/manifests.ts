import { relative } from 'node:path';
import { type CfnResource, Lazy, Stack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import type { App } from '../../model/app.js';
import type { Module } from '../../model/module.js';
import { summaryOf } from '../../model/source.js';
import { MANIFEST_KEY, type Manifest, manifestOf } from '../../operator/manifest.js';
import type { SharedResources } from './shared-resources.js';
import type { SubscriberResources } from './subscriber.js';
import { inertText } from './template-text.js';

function resourceOf(construct: Construct): CfnResource {
  return construct.node.defaultChild as CfnResource;
}

/** The manifest is produced lazily, at synthesis, when every System is known and the logical ids are final. */
function attach(construct: Construct, produce: () => Manifest): void {
  resourceOf(construct).addMetadata(MANIFEST_KEY, Lazy.any({ produce }));
}

export function describeBackbone(
  table: Construct,
  { name, service, retentionMs, systemStacks }: SharedResources,
): void {
  attach(table, () => ({
    kind: 'backbone',
    service,
    name,
    retentionMs: Number(retentionMs),
    systemStacks: namesOf(systemStacks),
  }));
}

function namesOf(stacks: ReadonlySet<Stack>): string[] {
  return [...stacks].map(({ stackName }) => stackName).sort();
}

export function describeSystem(
  sweeper: Construct,
  { origin, systemStacks }: SharedResources,
  {
    app,
    entry,
    module,
    resources,
  }: { app: App; entry: string; module: Module; resources: readonly SubscriberResources[] },
): void {
  systemStacks.add(Stack.of(sweeper));
  attach(sweeper, () => ({
    kind: 'system',
    ...origin,
    systemStacks: origin.imported && namesOf(systemStacks),
    app: app.name,
    entry: relative('.', entry).replaceAll('\\', '/'),
    ...manifestOf(app, module),
    subscriptions: resources.map(({ plan, subscriber, queue, deadLetterQueue, calls }) => ({
      name: plan.name,
      ref: plan.ref,
      ...summaryOf(plan.sources),
      doc: inertText(subscriber.doc),
      maxAttempts: subscriber.retry.maxAttempts,
      dispatches: subscriber.effects.dispatches || undefined,
      timerOf: subscriber.effects.follows?.name,
      indexes: plan.indexes,
      startsOn: subscriber.effects.startsOn,
      ordered: subscriber.ordered || undefined,
      hasFallback: subscriber.fallback ? true : undefined,
      queue: resourceOf(queue).logicalId,
      callsQueue: calls && resourceOf(calls.queue).logicalId,
      deadLetterQueue: resourceOf(deadLetterQueue).logicalId,
    })),
  }));
}
