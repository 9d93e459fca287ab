import { setTimeout as sleep } from 'node:timers/promises'
import { ErrorCode, type NatsError } from 'nats'
import { HoldpointError, messageOf } from '#protocol'

/** JetStream's own error numbers. */
export const apiErrors = {
  noLeader: 10008,
  consumerNotFound: 10014,
  messageNotFound: 10037,
  sequenceNotFound: 10043,
  deleteFailed: 10057,
  streamNotFound: 10059,
  wrongLastSequence: 10071,
}

/** nats-server elects a leader in 4 to 9 seconds, and a split vote takes as long again. */
const ELECTION_MS = 30_000
const ELECTION_RETRY_MS = 200

function isApiError(error: unknown, ...codes: number[]): boolean {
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

/** Repeats work that is safe to repeat, for as long as a cluster may be without a leader to answer it. */
export async function throughElection<Result>(work: () => Promise<Result>): Promise<Result> {
  const unanswered: string[] = [ErrorCode.Timeout, ErrorCode.NoResponders]
  for (const until = performance.now() + ELECTION_MS; ; await sleep(ELECTION_RETRY_MS)) {
    try {
      return await work()
    } catch (error) {
      const { api_error: refusal, code } = error as NatsError
      const isPassing = refusal ? isApiError(error, apiErrors.noLeader) : unanswered.includes(code)
      if (!isPassing || performance.now() > until) throw error
    }
  }
}

/** For `.catch`: one of these errors means that there is no result. */
export function unless(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (isApiError(error, ...codes)) return undefined
    throw error
  }
}
