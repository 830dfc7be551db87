import { defineApp } from 'eventspine';
import { audit } from './audit.js';
import { billing } from './billing.js';
import { customers } from './customers.js';
import { rentals } from './rentals.js';

export default defineApp('rentals', { modules: [rentals, billing, customers, audit] });
