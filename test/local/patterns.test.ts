import { expect, test } from 'vitest';
import { compilePattern } from '../../lib/local/patterns.js';

const matches = compilePattern({ source: ['a', 'b'], detail: { type: [{ prefix: 'a.v1.' }] } }, 'Rule');

test.each([
  [{ source: 'b', detail: { type: 'a.v1.X' }, more: 1 }, true],
  [{ source: ['c', 'a'], detail: { type: 'a.v1.X' } }, true],
  [{ source: 'A', detail: { type: 'a.v1.X' } }, false],
  [{ source: 'a', detail: { type: 'a.v10.X' } }, false],
  [{ source: 'a', detail: { type: 1 } }, false],
  [{ source: 'a' }, false],
])('every field must match one of its choices: %j gives %s', (event, expected) => {
  expect(matches(event)).toBe(expected);
});

test('an unknown operator is refused before any event arrives', () => {
  expect(() => compilePattern({ source: [{ wildcard: '*' }] }, 'Rule')).toThrow(
    'Rule uses the pattern {"wildcard":"*"}',
  );
});
