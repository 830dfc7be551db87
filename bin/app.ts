import { App, Stack, Validations } from 'aws-cdk-lib';
import { AwsSolutionsChecks } from 'cdk-nag';
import { EventSpine } from 'eventspine/cdk';
import shop from '../examples/shop/app.js';

const app = new App();
const stack = new Stack(app, 'Shop');
new EventSpine(stack, 'Shop', {
  app: shop,
  entry: 'examples/shop/app.ts',
  subscribers: {
    NotifyPartnerOnOrderPaid: { environment: { PARTNER_WEBHOOK_URL: process.env.PARTNER_WEBHOOK_URL ?? '' } },
  },
});
Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
