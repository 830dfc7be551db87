import { deliveryStore } from '../lib/aws/delivery-store.js';
import { sqsQueue } from '../lib/aws/queue.js';
import { queueSetting, setting } from '../lib/aws/settings.js';
import { sqsClient } from '../lib/aws/sqs.js';
import { sweepStore } from '../lib/aws/sweep-store.js';
import { systemClock } from '../lib/aws/system-clock.js';
import { Table } from '../lib/aws/table.js';
import { powertoolsTelemetry } from '../lib/aws/telemetry.js';
import type { SubscriptionPlan } from '../lib/runtime/sweep/plan.js';
import { sweep } from '../lib/runtime/sweep/sweep.js';
import { type Handler, lambda } from './lambda.js';

/** The share of its time in which it starts new work. */
const WORKING_SHARE = 0.8;

export function createHandler(plans: readonly SubscriptionPlan[]): Handler<unknown, void> {
  const table = new Table(setting('EVENTSPINE_TABLE'));
  const runtime = {
    store: { ...deliveryStore(table), ...sweepStore(table) },
    clock: systemClock,
    telemetry: powertoolsTelemetry(),
    retentionMs: Number(setting('EVENTSPINE_RETENTION_MS')),
    graceMs: Number(setting('EVENTSPINE_GRACE_MS')),
  };
  const module = setting('EVENTSPINE_MODULE');
  const sqs = sqsClient();
  const subscriptions = plans.map((plan, index) => ({
    ...plan,
    queue: sqsQueue(sqs, setting('EVENTSPINE_QUEUE_BASE') + setting(queueSetting(index))),
  }));
  return lambda(runtime.telemetry, (_, deadline) =>
    sweep(runtime, module, subscriptions, Date.now() + (deadline - Date.now()) * WORKING_SHARE),
  );
}
