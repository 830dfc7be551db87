import { defineApp } from 'eventspine';
import { ordering } from './ordering.js';
import { shipping } from './shipping.js';

export default defineApp('my-app', { modules: [ordering, shipping] });
