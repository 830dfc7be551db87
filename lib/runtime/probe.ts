/** The event that `eventspine doctor` sends. Every rule matches it, and a subscriber records it and runs nothing. */
export const PROBE_EVENT = 'eventspine.doctor.Probe';
