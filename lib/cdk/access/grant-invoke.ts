import { Stack } from 'aws-cdk-lib';
import { CfnStage } from 'aws-cdk-lib/aws-apigatewayv2';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import type { Module } from '../../model/module.js';
import type { SharedResources } from '../constructs/shared-resources.js';

/**
 * IAM's `*` matches slashes, and an aggregate's id may contain them. So the ARNs spell out the stage and the method. A
 * wildcard there would also match another module's route whenever the id contained this module's name.
 */
export function grantInvoke(
  scope: Construct,
  { apiId, origin }: SharedResources,
  module: Module,
  grantee: IGrantable,
): Grant {
  const stages = scope.node.root.node
    .findAll()
    .filter((one) => CfnStage.isCfnStage(one))
    .filter((stage) => stage.apiId === apiId);
  const methods = ['GET', 'POST', ...(module.http.some(({ allowCancel }) => allowCancel) ? ['DELETE'] : [])];
  const resourceArns = (origin.imported ? [{ stageName: '$default' }] : stages)
    .flatMap(({ stageName }) => methods.map((method) => `${stageName}/${method}/${module.name}/*`))
    .map((resourceName) => Stack.of(scope).formatArn({ service: 'execute-api', resource: apiId, resourceName }));
  return Grant.addToPrincipal({ grantee, actions: ['execute-api:Invoke'], resourceArns });
}
