import { defineApp } from 'eventspine';
import { fulfillment } from './fulfillment.js';
import { ordering } from './ordering.js';
import { partners } from './partners.js';
import { payments } from './payments.js';

export default defineApp('shop', { modules: [ordering, fulfillment, payments, partners] });
