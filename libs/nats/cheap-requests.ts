import { ErrorCode, NatsError } from 'nats'
import { RequestOne } from 'nats/lib/nats-base-client/request.js'

// eslint-disable-next-line @typescript-eslint/unbound-method
const { cancel } = RequestOne.prototype

/**
 * The library ends each answered request by cancelling it, with a new error that nobody sees. Its stack trace costs more
 * than the rest of the request, so from now on they share one.
 */
export function shareCancellations(): void {
  const cancelled = NatsError.errorForCode(ErrorCode.Cancelled)
  RequestOne.prototype.cancel = function (this: RequestOne, error: NatsError = cancelled): void {
    cancel.call(this, error)
  }
}
