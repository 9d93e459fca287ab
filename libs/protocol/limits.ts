/** The stated limits. Each is set above real use, and going past one is refused with a clear error. */
export const limits = {
  inputBytes: 256 * 1024,
  inputDepth: 64,
  /** The paths of all an input's values, written out one after another, as they are for an approver. */
  inputPathsLength: 4 * 1024 * 1024,
  contextBytes: 64 * 1024,
  /** One HTTP body or one call, as sent. */
  requestBytes: 1024 * 1024,
  /** A checkpoint's state, as JSON. */
  stateBytes: 16 * 1024 * 1024,
  /** Each chunk of a checkpoint's archive but the last. */
  chunkBytes: 512 * 1024,
  recordedBytes: 2048,
  /** `user`, `tenant`, `resource`, tool names and idempotency keys. */
  labelLength: 512,
  refreshTokenLength: 16_384,
  /** Reasons, references and summaries. */
  textLength: 2000,
  callsPerMessage: 1000,
  callTimeoutMs: 120_000,
  waitMs: 60_000,
  pageSize: 500,
} as const

export const DEFAULT_TIMEOUT_MS = 10_000
