import {
  CloudFormationClient,
  DescribeStacksCommand,
  GetTemplateCommand,
  paginateListStackResources,
} from '@aws-sdk/client-cloudformation';
import { type ClientConfig, TIMEOUTS } from './client-config.js';
import type { StackReader } from './running-app.js';
import { alarmsIn } from './stack-alarms.js';

export function cloudFormationStacks(config: ClientConfig): StackReader {
  const client = new CloudFormationClient({ ...TIMEOUTS, ...config });
  return async (StackName) => {
    const reply = await client.send(new GetTemplateCommand({ StackName })).catch((error: Error) => {
      // CloudFormation has no error code of its own for a missing stack.
      if (error.name === 'ValidationError' && error.message.includes('does not exist')) return undefined;
      throw error;
    });
    if (!reply) return undefined;
    const physicalIds: Record<string, string> = {};
    for await (const page of paginateListStackResources({ client }, { StackName })) {
      for (const { LogicalResourceId, PhysicalResourceId } of page.StackResourceSummaries ?? []) {
        if (LogicalResourceId && PhysicalResourceId) physicalIds[LogicalResourceId] = PhysicalResourceId;
      }
    }
    // A template in YAML was not made by CDK, so it holds no manifest.
    const body = reply.TemplateBody ?? '';
    const parameters = async (): Promise<Record<string, string | undefined>> => {
      const { Stacks: [stack] = [] } = await client.send(new DescribeStacksCommand({ StackName }));
      return Object.fromEntries((stack?.Parameters ?? []).map((one) => [one.ParameterKey, one.ResolvedValue]));
    };
    const stack = { template: body.trimStart().startsWith('{') ? JSON.parse(body) : {}, physicalIds, parameters };
    return { ...stack, alarms: () => alarmsIn(client, StackName, stack) };
  };
}
