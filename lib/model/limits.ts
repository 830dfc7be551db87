const KB = 1024;

export const LIMITS = {
  eventBytes: 64 * KB,
  /** The data of an event, on a backbone with `largeEvents`. */
  largeEventBytes: 5120 * KB,
  stateBytes: 350 * KB,
  commitItems: 100,
  commitBytes: 4096 * KB,
  idBytes: 512,
  /** A key holds it escaped, beside an id, and an index takes keys of up to 1,024 bytes. */
  tenantBytes: 100,
  bodyBytes: 1024 * KB,
  /** Of one request to a webhook. */
  webhookEvents: 5000,
  bodyDepth: 64,
  /** Leaves room for state to wrap a request body, and is what stops a walk round a cycle. */
  storedDepth: 128,
  idempotencyKeyLength: 255,
  /** All callers of a public route are one, so only a key's length keeps theirs apart. */
  publicKeyLength: 20,
  listItems: 100,
  sortBytes: 256,
  /** Of lists, and again of unique values. One commit can then move them all, and still has room for its events. */
  indexes: 20,
  runNames: 25_000,
  /** A run's log, with its results and its mailbox. */
  runBytes: 16 * 1024 * KB,
  toolNameLength: 200,
  /** How many runs may lie above a child. */
  childDepth: 16,
  /** A run's progress is in its item, and so is written by each of its commits. */
  progressBytes: 8 * KB,
  afterDays: 365,
  hops: 32,
  /** A delivery that is meant to wait this long begins a new count of hops. */
  hopResetMs: 60_000,
  maxAttempts: 100,
  /** One item holds the times of this many starts. */
  rateCount: 1000,
  /** One item names this many holders. */
  concurrency: 1000,
  backoffSeconds: 900,
  nameLength: 64,
  /** EventBridge's limit on `detail-type`. */
  eventNameLength: 128,
} as const;
