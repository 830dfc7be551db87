import { CfnOutput, Names, Stack } from 'aws-cdk-lib';
import type { HttpApi } from 'aws-cdk-lib/aws-apigatewayv2';
import type { Table } from 'aws-cdk-lib/aws-dynamodb';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Key } from 'aws-cdk-lib/aws-kms';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { checkOptions } from '../model/checks.js';
import { DAY, type Duration, toMillis } from '../model/duration.js';
import { definitionError } from '../model/errors.js';
import { prepareKey } from './encryption.js';
import { type Foundation, foundations } from './foundation.js';
import { addHttpApi } from './http-api.js';
import { describeBackbone } from './manifests.js';
import { Relay } from './relay.js';
import { addTable, type TableOptions } from './table.js';

export interface BackboneProps extends TableOptions {
  /** How long the outbox keeps an event, and so how far back it can be recovered. At least 2 days. @default '30d' */
  readonly retention?: Duration;
  /** @default RetentionDays.ONE_MONTH */
  readonly logRetention?: RetentionDays;
  /**
   * Whether each role is confined to its own partitions by `dynamodb:LeadingKeys`. Turn it off if DynamoDB denies
   * commits: how AWS applies that condition to transactions has not been confirmed on a real account.
   * @default true
   */
  readonly restrictKeys?: boolean;
}

export const BACKBONE_PROPS: readonly (keyof BackboneProps)[] = [
  'removalPolicy',
  'encryptionKey',
  'retention',
  'logRetention',
  'restrictKeys',
];

/** What an app's modules share: the table, the bus, the relay between them, and the HTTP API. */
export class Backbone extends Construct {
  readonly table: Table;
  readonly bus: EventBus;
  readonly api: HttpApi;
  readonly relay: LambdaFunction;

  constructor(scope: Construct, id: string, props: BackboneProps = {}) {
    super(scope, id);
    checkOptions(this.node.path, props, BACKBONE_PROPS);
    const { encryptionKey, retention = '30d', logRetention = RetentionDays.ONE_MONTH, restrictKeys = true } = props;
    const retentionMs = toMillis(retention, `${this.node.path}, retention`);
    if (retentionMs < 2 * DAY) {
      throw definitionError(this.node.path, `"retention" is ${retention}. Give at least 2d, to outlast the stream.`);
    }
    if (encryptionKey) prepareKey(this, encryptionKey);

    // CDK's own name for a bus leaves out the stack's name, so two stages in one account would collide.
    const service = Names.uniqueResourceName(this, { maxLength: 100, separator: '-', allowedSpecialCharacters: '-' });
    this.table = addTable(this, props);
    this.bus = new EventBus(this, 'Bus', { eventBusName: service });
    this.api = addHttpApi(this, service, logRetention);
    const { table, bus } = this;
    const foundation: Foundation = {
      table,
      bus,
      service,
      retentionMs,
      logRetention,
      encryptionKey,
      restrictKeys,
      systemStacks: new Set(),
    };
    describeBackbone(foundation);
    foundations.set(this, foundation);
    this.relay = new Relay(this, 'Relay', foundation).function;
    new CfnOutput(this, 'Url', { value: this.api.apiEndpoint, description: 'The base URL of the routes' });
  }
}

/**
 * Exports all that a system in another stack could use. CDK would drop an export with its last use, and CloudFormation
 * then refuses the update, because the other stack still imports it.
 */
export function exportForOtherStacks(backbone: Backbone): void {
  const { table, bus, api } = backbone;
  const stack = Stack.of(backbone);
  for (const value of [table.tableName, table.tableArn, bus.eventBusName, api.apiId]) stack.exportValue(value);
  const key = table.encryptionKey;
  if (key instanceof Key) Stack.of(key).exportValue(key.keyArn);
}
