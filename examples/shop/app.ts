import { defineApp } from 'eventspine';
import { fulfillment } from './fulfillment.js';
import { ordering } from './ordering.js';

export default defineApp('shop', { modules: [ordering, fulfillment] });
