export { Backbone, type BackboneProps } from './backbone.js';
export { EventSpine, type EventSpineProps } from './event-spine.js';
export type { ApiOptions, FunctionOptions, SubscriberOptions } from './function-options.js';
export { type DeployedSubscription, System, type SystemProps } from './system.js';
