import { Duration, Stack, Validations } from 'aws-cdk-lib';
import { type EventPattern, Match, Rule, RuleTargetInput } from 'aws-cdk-lib/aws-events';
import { EventSourceMapping, type Function as LambdaFunction, RecursiveLoop } from 'aws-cdk-lib/aws-lambda';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import type { Subscriber } from '../../model/app.js';
import { SECOND } from '../../model/duration.js';
import { ownerOf } from '../../model/event.js';
import { maxReceiveCount } from '../../model/retry.js';
import { PROBE_EVENT } from '../../runtime/events/own-events.js';
import { subjectOf } from '../../runtime/support/records.js';
import { planOf, type SubscriptionPlan } from '../../runtime/sweep/plan.js';
import { admitRule } from '../access/queue-access.js';
import { subscriberStatements } from '../access/subscriber-access.js';
import { addFunction, updateAfter } from './function.js';
import { batchingOf, type SubscriberOptions, timeoutSeconds } from './function-options.js';
import { InboundRule } from './inbound-rule.js';
import { type SharedResources, tableSettings } from './shared-resources.js';

const MAX_TIMEOUT_SECONDS = 900;
/** AWS advises six times the function's timeout, so that Lambda can retry a throttled batch before it reappears. */
const VISIBILITY_FACTOR = 6;

export interface SubscriberProps {
  readonly shared: SharedResources;
  readonly subscriber: Subscriber;
  readonly entry: string;
  readonly options: SubscriberOptions;
}

/** One durable subscription: its rule, queue, dead-letter queue and function. */
export class SubscriberResources extends Construct {
  readonly subscriber: Subscriber;
  readonly plan: SubscriptionPlan;
  readonly function: LambdaFunction;
  readonly queue: Queue;
  readonly deadLetterQueue: Queue;
  readonly rule: Rule;
  readonly inboundRule: InboundRule | undefined;
  readonly visibilitySeconds: number;

  constructor(scope: Construct, id: string, { shared, subscriber, entry, options }: SubscriberProps) {
    super(scope, id);
    this.subscriber = subscriber;
    this.plan = planOf(subscriber);
    const { encryptionKey } = shared;
    const timeout = timeoutSeconds(subscriber.name, options.timeout ?? '30s', MAX_TIMEOUT_SECONDS);
    const { batchSize, windowSeconds } = batchingOf(subscriber.name, options);
    const visibility = timeout * VISIBILITY_FACTOR + windowSeconds;
    this.visibilitySeconds = visibility;
    const securityProps = {
      enforceSSL: true,
      encryption: encryptionKey ? QueueEncryption.KMS : QueueEncryption.SQS_MANAGED,
      encryptionMasterKey: encryptionKey,
    };
    // A message keeps its age when it moves, so the dead-letter queue must keep it for longer than the queue does.
    this.deadLetterQueue = new Queue(this, 'DeadLetters', { ...securityProps, retentionPeriod: Duration.days(14) });
    this.queue = new Queue(this, 'Queue', {
      ...securityProps,
      retentionPeriod: Duration.days(4),
      visibilityTimeout: Duration.seconds(visibility),
      deadLetterQueue: { queue: this.deadLetterQueue, maxReceiveCount: maxReceiveCount(subscriber.retry) },
    });
    for (const queue of [this.queue, this.deadLetterQueue]) shared.adjustQueue?.(queue);
    Validations.of(this.deadLetterQueue).acknowledge({ id: 'AwsSolutions-SQS3', reason: 'It is a dead-letter queue.' });
    this.rule = this.addRule(shared, subscriber);
    const inbound = subscriber.module.inbound.find(({ name }) => name === subscriber.name);
    this.inboundRule = inbound && new InboundRule(this, 'Inbound', inbound, shared, this);

    this.function = addFunction(this, {
      label: subscriber.name,
      bundle: { handler: 'subscriber', entry, hasPayloads: shared.bucket !== undefined },
      service: shared.service,
      logRetention: shared.logRetention,
      timeoutSeconds: timeout,
      // A subscriber requeues messages to its own queue. Lambda would take that for a loop after about 16 rounds.
      recursiveLoop: RecursiveLoop.ALLOW,
      settings: {
        ...tableSettings(shared),
        EVENTSPINE_STORED_AS: subjectOf(this.plan.ref),
        EVENTSPINE_QUEUE_URL: this.queue.queueUrl,
        EVENTSPINE_VISIBILITY_MS: String(visibility * SECOND),
      },
      statements: subscriberStatements(this, shared, subscriber, this.queue),
      options,
    });
    // If the rule gained an event type first, the old code would receive events that it cannot handle.
    updateAfter(this.rule, this.function);
    new EventSourceMapping(this, 'Mapping', {
      target: this.function,
      eventSourceArn: this.queue.queueArn,
      batchSize,
      maxBatchingWindow: windowSeconds > 0 ? Duration.seconds(windowSeconds) : undefined,
      // Without this, Lambda ignores the failures that the function reports, and deletes those messages.
      reportBatchItemFailures: true,
      maxConcurrency: options.maxConcurrency,
    });
  }

  /** The target has no dead-letter queue: nothing could redrive it, and the sweep recovers what the rule drops. */
  private addRule({ bus, quotaUsage }: SharedResources, subscriber: Subscriber): Rule {
    const eventPattern = patternOf(subscriber);
    const { source, detailType } = Stack.of(this).resolve(eventPattern);
    const { length } = JSON.stringify({ source, 'detail-type': detailType });
    quotaUsage.check(`subscription "${subscriber.name}"`, 'patternLength', length);
    const rule = new Rule(this, 'Rule', { eventBus: bus, eventPattern });
    // CDK's own SQS target drops the condition on the rule when the queue has a customer-managed key.
    rule.addTarget({ bind: () => ({ arn: this.queue.queueArn, input: RuleTargetInput.fromEventPath('$.detail') }) });
    admitRule(this.queue, rule.ruleArn);
    return rule;
  }
}

/** Ticks and inbound events come by other ways, so for them this rule carries only the probes of `eventspine doctor`. */
function patternOf({ sources, prefixes }: Subscriber): EventPattern {
  const names = [
    ...sources.filter(({ kind }) => kind === 'events' || kind === 'tasks').map(({ type }) => type),
    PROBE_EVENT,
  ];
  const exact = names.filter((name) => !prefixes.some((prefix) => name.startsWith(prefix)));
  const detailType = prefixes.length > 0 ? Match.anyOf(...prefixes.map(Match.prefix), ...exact) : exact;
  return { source: [...new Set(names.map(ownerOf))], detailType };
}
