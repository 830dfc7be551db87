import { expect, it } from 'vitest';
import { MemoryStore } from '../../../../lib/testing/memory/store.js';
import { PARTS } from './parts.js';
import { simulateTenants } from './scenario.js';

it.each(Object.keys(PARTS).map((name, at) => [name, at + 1] as const))(
  'keeps three tenants with the same ids apart through faults: %s',
  async (name, seed) => {
    expect((await simulateTenants(seed, [name])).deadLetters).toBe(0);
  },
);

it.each([
  [
    'an item',
    ({ kind, ref }) => kind === 'aggregate' && Object.assign(ref, { tenant: undefined }),
    /Account was written with no tenant/,
  ],
  [
    'a key',
    ({ kind, ref }) => kind === 'request' && Object.assign(ref, { tenant: 'z' }),
    /key of Open has the tenant "z"/,
  ],
  [
    'an event',
    (write) =>
      write.envelope && Object.assign(write, { envelope: write.envelope.replace('"tenant":"a/x"', '"tenant":"a"') }),
    /Entered \S+ has the tenant "a", and should have the tenant "a\/x"/,
  ],
])('the referee finds the wrong tenant in %s', async (_, spoil, message) => {
  class Spoiling extends MemoryStore {
    override commit(transaction) {
      transaction.writes.forEach(spoil);
      return super.commit(transaction);
    }
  }
  const harness = { faults: [], makeStore: (now) => new Spoiling(now) };
  await expect(simulateTenants(1, ['order'], harness)).rejects.toThrow(message);
});
