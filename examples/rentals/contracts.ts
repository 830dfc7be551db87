import { type Caller, event } from 'eventspine';
import * as z from 'zod';

/** A `sub` is unique only within its issuer. Events carry this id, and no personal data. */
export const customerOf = ({ issuer, id }: Caller): string => `${issuer}|${id}`;

export const OfRental = z.object({ rental_id: z.string() });
export const Charge = OfRental.extend({ customer: z.string(), amount_cents: z.int() });
export const Payment = OfRental.extend({ amount_cents: z.int() });

export const RentalBooked = event('rentals.v1.RentalBooked', OfRental);
export const RentalCancelled = event('rentals.v1.RentalCancelled', OfRental);
export const RentalReturnedV1 = event(
  'rentals.v1.RentalReturned',
  OfRental.extend({ customer: z.string(), dollars: z.number() }),
);
export const RentalReturned = event('rentals.v2.RentalReturned', Charge);

export const DepositReceived = event('billing.v1.DepositReceived', Payment);
export const PaymentReceived = event('billing.v1.PaymentReceived', Payment);
export const InvoiceIssued = event('billing.v1.InvoiceIssued', Charge);
export const InvoiceOverdue = event('billing.v1.InvoiceOverdue', Charge);
