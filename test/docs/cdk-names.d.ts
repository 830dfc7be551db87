// What the blocks about CDK may use. Those are compiled and not run, so these need no values.
declare const root: import('aws-cdk-lib').App;
declare const stack: import('aws-cdk-lib').Stack;
declare const spine: import('eventspine/cdk').EventSpine;
declare const bucket: import('aws-cdk-lib/aws-s3').IBucket;
declare const certificate: import('aws-cdk-lib/aws-certificatemanager').ICertificate;
declare const userPool: import('aws-cdk-lib/aws-cognito').UserPool;
declare const userPoolClient: import('aws-cdk-lib/aws-cognito').UserPoolClient;
declare const Stack: typeof import('aws-cdk-lib').Stack;
declare const DomainName: typeof import('aws-cdk-lib/aws-apigatewayv2').DomainName;
declare const EmailSubscription: typeof import('aws-cdk-lib/aws-sns-subscriptions').EmailSubscription;
declare const EventSpine: typeof import('eventspine/cdk').EventSpine;
declare const Backbone: typeof import('eventspine/cdk').Backbone;
declare const System: typeof import('eventspine/cdk').System;
