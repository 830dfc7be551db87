const MAX_CENTS = 99_999_999_999;

/** Euros with no marks or with one kind of mark between thousands, and then maybe a mark and the cents. */
const AMOUNT = /^(\d+|[1-9]\d{0,2}([.,'’ ])\d{3}(?:\2\d{3})*)(?:[.,](\d{1,2}))?$/;

/** Reads `1234.5`, `1.234,50 €` and the like, with no floating point. It gives the cents, or else what is wrong. */
export function readAmount(text: string): number | string {
  const bare = text.replace(/\s/g, ' ').replace(/^(€|EUR) ?| ?(€|EUR)$/, '');
  if (/^\d{1,3}[.,]\d{3}$/.test(bare)) return 'could have thousands or decimals. Write it with two decimals.';
  const [, euros, mark, decimals = ''] = AMOUNT.exec(bare) ?? [];
  if (!euros || bare[euros.length] === (mark ?? '')) return 'is not a sum of euros such as 1234.50 or 1234,50.';
  const cents = Number(euros.replace(/\D/g, '') + decimals.padEnd(2, '0'));
  return cents > 0 && cents <= MAX_CENTS ? cents : `must be from 0.01 to ${euroText(MAX_CENTS)}.`;
}

export const euroText = (cents: number): string => String(cents).padStart(3, '0').replace(/..$/, '.$&');
