import { expect, test } from 'vitest';
import { printable, printableLines } from '../../lib/local/printable.js';

test('control and direction characters are shown as escapes, and other text is left alone', () => {
  expect(printable('\u001b[2Jé😀\r\n\u009b\u202e')).toBe('\\u001b[2Jé😀\\r\\n\\u009b\\u202e');
});

test('text of several lines keeps its line breaks', () => {
  expect(printableLines('a\r\nb\u0007\nc')).toBe('a\nb\\u0007\nc');
});
