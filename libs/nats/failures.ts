import type { NatsError } from 'nats'
import { HoldpointError, messageOf } from '#protocol'

/** JetStream's own error numbers. */
export const apiErrors = {
  consumerNotFound: 10014,
  messageNotFound: 10037,
  sequenceNotFound: 10043,
  deleteFailed: 10057,
  wrongLastSequence: 10071,
}

export function isApiError(error: unknown, ...codes: number[]): boolean {
  return codes.includes((error as Partial<NatsError>).api_error?.err_code ?? 0)
}

/** Whatever goes wrong with JetStream is, to a caller, the gate being unavailable. */
export async function attempt<Result>(what: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work()
  } catch (cause) {
    throw new HoldpointError('unavailable', `JetStream could not ${what}: ${messageOf(cause)}`, { cause })
  }
}

/** For `.catch`: one of these errors means that there is no result. */
export function unless(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (isApiError(error, ...codes)) return undefined
    throw error
  }
}
