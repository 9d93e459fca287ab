interface Dispatcher {
  dispatch(options: object, handler: unknown): boolean
}

/** Where Node keeps the dispatcher of `fetch`, which may be a proxy's. */
const GLOBAL_DISPATCHER = Symbol.for('undici.globalDispatcher.2')

/**
 * Options for `fetch` that give a request a connection to itself. Over HTTP/2, Node puts all requests to a host on one:
 * when that breaks, each has an unknown outcome, and when it goes silent, even the retries are lost on it. Other runtimes,
 * and sandboxes such as Jest's, do not show the dispatcher, and are left as they are.
 */
export function overHttp1(): object {
  // Node makes its dispatcher when this global is first read.
  void globalThis.Response
  const usual = Reflect.get(globalThis, GLOBAL_DISPATCHER) as Dispatcher | undefined
  if (!usual) return {}
  const dispatcher: Dispatcher = {
    dispatch: (options, handler) => usual.dispatch({ ...options, allowH2: false }, handler),
  }
  return { dispatcher }
}

interface Fault {
  code?: string
  syscall?: string
  /** One for each of the host's addresses. */
  errors?: Fault[]
}

/** The name was not found, or the certificate was refused: `UNSPECIFIED` is for a key or signature that is too weak. */
const BEFORE_SENDING = /^(ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|.*CERT.*|UNABLE_TO_.*|UNSPECIFIED)$/

/** Whether `fetch` failed before it had a connection, so that nothing can have happened. */
export function wasNeverSent(error: unknown): boolean {
  const cause = (error as { cause?: Fault }).cause ?? {}
  return BEFORE_SENDING.test(cause.code ?? '') || (cause.errors?.[0] ?? cause).syscall === 'connect'
}
