import { expect, test } from 'vitest';
import { classify, formatOutput, repeatCheck } from '../../lib/local/output.js';

const shown = (line: string) => formatOutput(classify('relay', line), new Date(2030, 0, 1, 9, 5, 7, 42));

test('a log record is one line with its event, and its error only once', () => {
  const record = { level: 'WARN', message: 'failed', eventType: 'a.b.C', eventId: 'e1', error: { message: 'x\ny' } };
  expect(shown(JSON.stringify(record))).toBe('09:05:07.042  relay             a.b.C  e1  WARN failed: x\\ny');
  expect(shown(JSON.stringify({ ...record, message: 'failed: x\ny' }))).toBe(shown(JSON.stringify(record)));
});

test('metrics are not shown, and any other line is, without its control characters', () => {
  expect(shown('{"_aws":{}}')).toBeUndefined();
  expect(shown('{ mine: \u001b[2J }')).toContain('{ mine: \\u001b[2J }');
});

test("a sweeper's standing warning shows once a minute, and one about an event always", () => {
  const isRepeat = repeatCheck();
  const warning = (fields = {}) =>
    classify('notes sweeper', JSON.stringify({ level: 'WARN', message: 'a', ...fields }));
  expect([0, 3000, 60_000].map((now) => isRepeat(warning(), now))).toEqual([false, true, false]);
  expect(isRepeat(warning({ eventId: '1' }), 60_001)).toBe(false);
});
