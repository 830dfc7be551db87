// Each customer is a tenant, so the table keeps them apart. The bucket, the reader and the bank must be told whose work it is.
import { reject } from 'eventspine';

/** Takes a use case's context, or the `meta` of an event or a run. */
export function customerOf({ tenant }: { readonly tenant?: string | undefined }): string {
  if (tenant === undefined) throw reject('no_customer', 'The token names no customer.');
  return tenant;
}

/** A name may be any text. With the escapes and the label, not even `a/b` or `..` leads out of its folder. */
export function fileKey(kind: 'uploads' | 'parts', customer: string, name: string): string {
  return `${kind}/customer-${encodeURIComponent(customer)}/${name}`;
}
