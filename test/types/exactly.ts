type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

/** `exactly<T>()(value)` compiles only if the value's type is `T`: not wider, not narrower, and not `any`. */
export declare function exactly<Wanted>(): <Given>(
  value: Given,
  ...mismatch: Same<Given, Wanted> extends true ? [] : [never]
) => true;

declare const word: 'a' | 'b';
exactly<'a' | 'b'>()(word);
// @ts-expect-error narrower
exactly<string>()(word);
// @ts-expect-error wider
exactly<'a'>()(word);
// @ts-expect-error untyped
exactly<string>()(JSON.parse(''));
