/** The event that `eventspine doctor` sends. Every rule matches it, and a subscriber records it and runs nothing. */
export const PROBE_EVENT = 'eventspine.doctor.Probe';

/** A tick of a schedule. It is never in the outbox or on the bus: the sweep writes its delivery row directly. */
export const TICK_EVENT = 'eventspine.schedule.Tick';
