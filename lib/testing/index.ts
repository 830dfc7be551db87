export type { DeliveryRecord, EmittedEvent, Inspector } from './inspector.js';
export { type Replacement, replace } from './services.js';
export type { SimulationReport } from './simulation/report.js';
export { type SimulationOptions, simulate } from './simulation/simulate.js';
export type { WorkloadContext } from './simulation/workload.js';
export { createTestApp } from './test-app.js';
export type { TestApp, TestAppOptions } from './test-app-types.js';
