import { expect, test } from 'vitest';
import { toMillis } from '../../lib/model/duration.js';

test.each([
  ['0s', 0],
  ['250ms', 250],
  ['5s', 5000],
  ['1.1s', 1100],
  ['30m', 1_800_000],
  ['2h', 7_200_000],
  ['30d', 2_592_000_000],
])('%s is %d ms', (text, millis) => {
  expect(toMillis(text, 'delay')).toBe(millis);
});

test.each(['', '5', 's', '-5s', '5 s', '5M', '1e3s', '1h30m', '2w', `${'9'.repeat(400)}d`, 5, null])(
  'what is not a duration is refused, with the form to use (%#)',
  (text) => {
    expect(() => toMillis(text, 'delay')).toThrow(`delay: ${JSON.stringify(text)} is not a duration. Write a number`);
  },
);
