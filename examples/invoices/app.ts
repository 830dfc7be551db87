import { defineApp, defineModule, expose } from 'eventspine';
import { customerOf, owns, ownsList } from './customers.js';
import { BeginUpload, Counts, Import, ImportRow, Problem, ReportProblem } from './imports.js';
import { AddInvoice, Decide, Escalate, EscalateInvoice, Invoice, RecordDecision } from './invoices.js';
import { AddToPayment, ClosePayment, MarkPaid, Payment, PaySupplier, WeeklyRun } from './payments.js';

const payables = defineModule('payables', {
  commands: [ReportProblem, AddInvoice, Escalate, RecordDecision, AddToPayment, ClosePayment, MarkPaid],
  useCases: [BeginUpload, Decide],
  workflows: [Import, ImportRow],
  timers: [EscalateInvoice, WeeklyRun],
  subscriptions: [PaySupplier],
  http: [
    expose(BeginUpload, { auth: 'jwt', allow: ({ caller }) => customerOf(caller) !== undefined }),
    expose(Import, { auth: 'jwt', allowStart: owns, allow: owns, allowCancel: owns, output: Counts }),
    expose(Problem, { auth: 'jwt', allow: owns, allowList: ownsList }),
    expose(Invoice, { auth: 'jwt', allow: owns, allowList: ownsList }),
    expose(Decide, { auth: 'jwt', allow: ({ caller, input }) => owns({ caller, id: input.invoice_id }) }),
    expose(Payment, { auth: 'jwt', allow: owns }),
  ],
});

export default defineApp('invoices', { modules: [payables] });
