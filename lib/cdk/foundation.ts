import type { Stack } from 'aws-cdk-lib';
import type { Table } from 'aws-cdk-lib/aws-dynamodb';
import type { EventBus } from 'aws-cdk-lib/aws-events';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import { LIST_INDEX, leadingKeys } from '../aws/keys.js';
import type { Settings } from '../aws/settings.js';
import { definitionError } from '../model/errors.js';
import { ownerOf } from '../model/event.js';
import type { Module } from '../model/module.js';
import type { Operation } from '../model/operation.js';
import type { Authorizer } from './authorizer.js';
import type { Allowance } from './quotas.js';

/** What a backbone lends to the parts built on it. Kept off the construct, whose members are promised to users. */
export interface Foundation {
  readonly table: Table;
  readonly bus: EventBus;
  readonly alarmTopic: ITopic;
  readonly service: string;
  readonly retentionMs: number;
  readonly logRetention: RetentionDays;
  readonly encryptionKey: IKey | undefined;
  readonly restrictKeys: boolean;
  readonly authorizer: Authorizer | undefined;
  readonly allowance: Allowance;
  readonly systemStacks: Set<Stack>;
}

export const foundations = new WeakMap<Construct, Foundation>();

export function foundationOf(user: Construct, backbone: Construct): Foundation {
  const foundation = foundations.get(backbone);
  if (!foundation) throw definitionError(user.node.path, '"backbone" must be a Backbone.');
  return foundation;
}

export function tableSettings({ table, retentionMs }: Foundation): Settings {
  return { EVENTSPINE_TABLE: table.tableName, EVENTSPINE_RETENTION_MS: String(retentionMs) };
}

/** Allows DynamoDB actions on the partitions that match. A transaction needs only its items' own actions. */
export function tableAccess(
  { table, restrictKeys }: Foundation,
  actions: readonly string[],
  keys: readonly string[],
  index?: string,
): PolicyStatement[] {
  if (keys.length === 0) return [];
  return [
    new PolicyStatement({
      actions: actions.map((action) => `dynamodb:${action}`),
      resources: [index ? `${table.tableArn}/index/${index}` : table.tableArn],
      conditions: restrictKeys ? { 'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': keys } } : undefined,
    }),
  ];
}

/** The partitions that a module's commands write. */
export function commitKeys(module: Module): string[] {
  const owners = new Set(module.emits.map(({ name }) => ownerOf(name)));
  const aggregates = module.aggregates.length > 0 ? [leadingKeys.aggregates(module.storedAs)] : [];
  return [...aggregates, ...[...owners].map(leadingKeys.outbox)];
}

/** The index gives only ids, and the items are then read from the table. */
export function listAccess(foundation: Foundation, modules: readonly Module[]): PolicyStatement[] {
  const keys = modules
    .filter(({ aggregates }) => aggregates.some(({ listBy }) => listBy))
    .map(({ storedAs }) => leadingKeys.aggregates(storedAs));
  return [...tableAccess(foundation, ['Query'], keys, LIST_INDEX), ...tableAccess(foundation, ['BatchGetItem'], keys)];
}

/** Only a use case checks an aggregate that it does not write. */
export function checkAccess(
  foundation: Foundation,
  module: Module,
  operations: readonly Operation[],
): PolicyStatement[] {
  if (!operations.some(({ kind }) => kind === 'useCase')) return [];
  return tableAccess(foundation, ['ConditionCheckItem'], [leadingKeys.aggregates(module.storedAs)]);
}
