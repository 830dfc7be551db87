import { expect, it } from 'vitest';
import { PARTS } from './parts.js';
import { simulateTenants } from './scenario.js';

it.each(Object.keys(PARTS).map((name, at) => [name, at + 1] as const))(
  'keeps three tenants with the same ids apart through faults: %s',
  async (name, seed) => {
    expect((await simulateTenants(seed, [name])).deadLetters).toBe(0);
  },
);
