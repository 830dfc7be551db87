import type { SimulationReport } from 'eventspine/testing';

/**
 * Fails a seed in which a delivery was dead for a reason that is neither an injected fault nor a bug that the scenario has
 * planted. The simulator redrives it, but on AWS it would have waited for a person. The scenario's invariants judge those
 * that stay dead.
 */
export function withDeathsExplained(report: SimulationReport, planted?: RegExp): SimulationReport {
  const death = report.curedDeadLetters.find(({ injected, error }) => !injected && !planted?.test(error));
  if (!death) return report;
  const { subscription, eventId, error } = death;
  throw new Error(`Seed ${report.seed}: no fault explains why ${eventId} was dead for ${subscription}: ${error}`);
}
