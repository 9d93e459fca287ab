import { HoldpointError } from '#protocol'

/** Bounds the wait for the operator's own code. A value that is already there costs no timer. */
export function withinTime<Value>(result: Value | PromiseLike<Value>, timeoutMs: number): Value | Promise<Value> {
  if (typeof (result as Partial<PromiseLike<Value>> | null)?.then !== 'function') return result as Value
  return new Promise<Value>((resolve, reject) => {
    const timer = setTimeout(
      () => reject(new HoldpointError('unavailable', `gave no answer in ${timeoutMs} ms`)),
      timeoutMs,
    )
    void Promise.resolve(result)
      .then(resolve, reject)
      .finally(() => clearTimeout(timer))
  })
}
