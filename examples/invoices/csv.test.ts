import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { readAmount } from './amounts.js';
import { MAX_ROWS, readRows } from './csv.js';

const HEADER = 'supplier,number,amount,document';
const sample = readFileSync(new URL('sample.csv', import.meta.url), 'utf8');
const read = (...lines: string[]) => readRows(Buffer.from(lines.join('\n')));
const semicolons = sample.replace(/,(?! )/g, ';');

test.for(
  Object.entries({
    'a byte-order mark': `\ufeff${sample}`,
    CRLF: sample.replaceAll('\n', '\r\n'),
    semicolons,
    'semicolons and decimal commas': semicolons.replace(/\.(?=\d)/g, ','),
    tabs: semicolons.replaceAll(';', '\t'),
    'empty rows at the end': `${sample}\n,,,\n \n`,
    'a header in capitals': sample.replace(HEADER, HEADER.toUpperCase()),
  }),
)('a file with %s has the same rows', ([, text]) => {
  expect(read(text)).toEqual(read(sample));
  expect(read(text)[2]).toMatchObject({ row: 4, supplier: 'Smith, Jones & Co', number: 'A-17', cents: 1999 });
});

test('rows are numbered as in a spreadsheet', () => {
  const rows = read('Invoices of May', '', `note,${HEADER}`, ',,,,', '"two\nlines",A,1,1,d', '', ',A,2,1,d');
  expect(rows.map(({ row, number }) => [row, number])).toEqual([
    [5, '1'],
    [7, '2'],
  ]);
});

test.for(
  Object.entries({
    '7': 700,
    '0.29': 29,
    '1234,5': 123_450,
    '1,234.50': 123_450,
    '1.234,50 €': 123_450,
    '1\u202f234': 123_400,
    '1.234.567': 123_456_700,
  }),
)('%s is %i cents', ([text, cents]) => expect(readAmount(text)).toBe(cents));

test.for(['1.234', '1,234', '1.234.56', '12,34,56', '1234.567', '0', '-5', '$5', '1e3', '1000000000'])(
  '%s is no amount',
  (text) => expect(readAmount(text)).toBeTypeOf('string'),
);

test.for([
  ['A,2,12,50,d', 'more cells than the header'],
  ['A,2,12', 'The document is missing.'],
  ['"A\nB",2,12,d', 'line break'],
  [`A,${'9'.repeat(500)},12,d`, 'more than 120 characters'],
  ['mu\u0308ller\u200b,01,13,e', 'Row 2 has the same supplier and number.'],
])('%j is a bad row', ([line, problem]) => {
  expect(read(HEADER, 'Müller,1,12,d', line)[1]).toMatchObject({ row: 3, problem: expect.stringContaining(problem) });
});

test.for([
  ['a column twice', Buffer.from(`${HEADER},amount`), 'amount twice'],
  ['invoices above its header', Buffer.from(`A,1,1,d\n${HEADER}`), 'above the header, which is row 2'],
  ['a stray quote', Buffer.from(`${HEADER}\nA,1,1,d\n"A,2,1,d\nA,3,1,d`), 'A quote in row 3'],
  ['another encoding', Buffer.from(sample, 'latin1'), 'not UTF-8'],
  ['too many rows', Buffer.from(`${HEADER}${'\nx,,,'.repeat(MAX_ROWS + 1)}`), 'over 10000 rows'],
  ['a row behind too many empty ones', Buffer.from(`${HEADER}${'\n,,,'.repeat(3 * MAX_ROWS)}\nx`), 'over 10000 rows'],
] as const)('a file with %s is refused', ([, bytes, message]) => expect(() => readRows(bytes)).toThrow(message));
