import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { carryUnknownFields } from '../../lib/runtime/unknown-fields.js';
import { toStorable } from '../../lib/runtime/validation.js';

describe('a value to store', () => {
  it('comes back as it was, or is refused', async () => {
    const anything = fc.anything({ withBigInt: true, withDate: true, withMap: true, withSparseArray: true });
    const plain = (value) => JSON.parse(JSON.stringify(value));
    let stored = 0;
    const property = fc.asyncProperty(anything, async (value) => {
      const json = await toStorable(z.any(), { value }, 'It').catch(
        (error) => void expect(error.code).toBe('not_storable'),
      );
      if (json === undefined) return;
      stored++;
      expect(JSON.parse(json)).toEqual(plain({ value }));
      expect(structuredClone({ value: value === 0 ? 0 : value })).toEqual(JSON.parse(json));
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
    expect(stored).toBeGreaterThan(50);
  });

  it('takes defaults, and drops undefined fields', async () => {
    const schema = z.object({ a: z.int().default(1), b: z.int().optional() });
    expect(await toStorable(schema, { b: undefined }, 'It')).toBe('{"a":1}');
  });

  it.each([
    ['changes it each time', z.int().transform((n) => n * 100)],
    ['cannot read its own output', z.int().transform(String)],
  ])('is refused where the schema %s', async (_, cents) => {
    await expect(toStorable(z.object({ cents }), { cents: 1 }, 'It')).rejects.toThrow(/cents: the schema/);
  });

  it('is refused if it holds itself', async () => {
    const loop = { self: {} };
    loop.self = loop;
    await expect(toStorable(z.any(), loop, 'It')).rejects.toThrow(/nested more than 128/);
  });
});

describe('fields that the schema does not know', () => {
  const [a, b] = [{ sku: 'a' }, { sku: 'b' }];
  const stored = [
    { ...a, gift: 1 },
    { ...b, gift: 2 },
  ];
  const carry = (next) => carryUnknownFields(stored, [a, b], next, 'lines');

  it('stay in nested objects, and go with an object that is removed', () => {
    const known = { kept: { x: 1 }, gone: { x: 1 } };
    const whole = { kept: { x: 1, y: 2 }, gone: { x: 1, y: 2 }, top: true };
    expect(carryUnknownFields(whole, known, { kept: { x: 5 } }, 'It')).toEqual({ kept: { x: 5, y: 2 }, top: true });
  });

  it('follow their element when it moves, is edited, or its neighbours come and go', () => {
    expect(carry([b, a])).toEqual([stored[1], stored[0]]);
    expect(carry([b])).toEqual([stored[1]]);
    expect(carry([{ sku: 'c' }, a, b])).toEqual([{ sku: 'c' }, ...stored]);
    expect(carry([a, { sku: 'B' }])).toEqual([stored[0], { sku: 'B', gift: 2 }]);
  });

  it('stay with the right one of two equal elements', () => {
    const twins = [
      { ...a, gift: 1 },
      { ...a, gift: 2 },
    ];
    expect(carryUnknownFields(twins, [a, a], [b, a], 'lines')).toEqual([{ ...b, gift: 1 }, twins[1]]);
  });

  it('stop a write where their element cannot be told', () => {
    expect(() => carry([{ sku: 'B' }])).toThrow(/lines has elements with fields that this code does not know/);
  });

  it('may be named like a member of Object', () => {
    const whole = JSON.parse('{"__proto__":{"x":1},"constructor":2,"n":1}');
    expect(JSON.stringify(carryUnknownFields(whole, { n: 1 }, { n: 2 }, 'It'))).toBe(
      '{"__proto__":{"x":1},"constructor":2,"n":2}',
    );
  });
});
