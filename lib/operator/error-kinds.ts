// Tells which errors are of one kind. Too many kinds cost an operator a click, and too few make one discard the wrong letters.

export const KIND_LENGTH = 200;
const [SHORTEST_VALUE, MOST_WORDS, MOST_VALUES] = [3, 4, 200];

const BEFORE_STATUS = /(answered|returned|responded|received|got|with|status|HTTP|code|error|failed)\W{1,3}$/i;
const BEFORE_CODE = /\b(code|errno|error|sqlstate)\W{1,3}$/i;
/** Such as E11000, ORA-00942 or 23505. An id may look the same, so it counts only where a code would stand. */
const CODE = /^[A-Z]{0,10}[-_]?\d[\dA-Z]{0,5}[.:]?$/;
const CLAUSE_START = /(^|: |[[(])$/;

const JSON_START = /[[{][\s[{]*"[^"\s]+"\s*:/;
const JSON_MEMBER = /"([^"\s]{1,40})"\s*:\s*("(?:[^"\\]|\\.)*"|[\w.+-]+)?/g;
const [CODE_KEY, TEXT_KEY] = [
  /(code|type|status|errno|sqlstate)$/i,
  /(error|message|msg|reason|title|detail|description)$/i,
];

/**
 * The first line, with the next if it ends in a colon. It takes out ids, quoted values, addresses and numbers, but for an
 * HTTP status or an error's code. Of JSON it keeps the codes and the messages.
 * @param values those of the event, which differ from one letter to the next
 */
export function kindOfError(error = '', values: Iterable<string> = []): string {
  const text = error.replace(/:[ \t]*\r?\n\s*/g, ': ');
  const [line = ''] = text.split(/\r?\n/, 1);
  const names = [...values]
    .filter((value) => value !== line && isName(value) && text.includes(value))
    .slice(0, MOST_VALUES);
  names.sort((a, b) => b.length - a.length);
  const json = text.search(JSON_START);
  if (json < 0 || json >= line.length) return kindOfText(line, names).slice(0, KIND_LENGTH);
  return `${kindOfText(line.slice(0, json), names)}{${kindOfJson(text.slice(json), names)}}`.slice(0, KIND_LENGTH);
}

/** An event may also carry the reason for a failure, as a code or a sentence, and that must stay. */
function isName(value: string): boolean {
  return (
    value.length >= SHORTEST_VALUE && value.split(' ').length <= MOST_WORDS && !/^(\d+|[a-z]+(_[a-z]+)+)$/i.test(value)
  );
}

function kindOfText(text: string, names: readonly string[]): string {
  return names
    .reduce(withoutName, text)
    .replace(/"[^"]*"|(?<!\w)'[^']*'/g, (quoted, at: number, all: string) =>
      /^.[a-z_.]+.$/i.test(quoted) && /\bcode\W{1,3}$/i.test(all.slice(Math.max(0, at - 12), at)) ? quoted : '…',
    )
    .replace(/[\w@.:/+-]+/g, (word, at: number, all: string) => {
      const before = all.slice(Math.max(0, at - 12), at);
      const isStatus = /^[1-5]\d\d\W?$/.test(word) && BEFORE_STATUS.test(before);
      const isFirst = CLAUSE_START.test(before) && (/^[A-Z]|:$/.test(word) || word === all);
      const isCode = CODE.test(word) && (isFirst || BEFORE_CODE.test(before));
      // A version in an event's name, as in ordering.v1.OrderPlaced, is the same for each.
      return isStatus || isCode || !/[\d@]/.test(word.replace(/\.v\d+\./, '')) ? word : `…${/[.:]?$/.exec(word)}`;
    });
}

/** Only where it stands by itself, and is no part of a word, an address or a code. */
function withoutName(text: string, name: string): string {
  const pattern = name.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');
  return text.replace(new RegExp(`(?<![\\p{L}\\d_@./-])${pattern}(?![\\p{L}\\d_@/-]|\\.\\w)`, 'gu'), '…');
}

/** It does not parse the JSON, since a row holds only the start of a long error. */
function kindOfJson(json: string, names: readonly string[]): string {
  const members = [...json.matchAll(JSON_MEMBER)].map(([, key = '', value]) => ({
    key,
    value: value?.replace(/^"|"$/g, '').replaceAll('\\"', '"'),
  }));
  const telling = members.flatMap(({ key, value }) => {
    if (value === undefined) return [];
    if (CODE_KEY.test(key) && /^[\w.#:/-]{1,80}$/.test(value)) return `${key}: ${names.includes(value) ? '…' : value}`;
    return CODE_KEY.test(key) || TEXT_KEY.test(key) ? `${key}: ${kindOfText(value, names)}` : [];
  });
  const all = members.map(
    ({ key, value }) =>
      `${kindOfText(key, names)}: ${value === undefined || /^[\d.-]+$/.test(value) ? '…' : kindOfText(value, names)}`,
  );
  return [...new Set(telling.length > 0 ? telling : all)].join(', ');
}
