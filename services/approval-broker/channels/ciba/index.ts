import { setTimeout as sleep } from 'node:timers/promises'
import type { Configuration } from 'openid-client'
import { HoldpointError, isTransient, type ErrorCode } from '#protocol'
import type { Channel, ChannelContext, Turn, TurnResult } from '../channel.js'
import type { Answer, Memo, Push } from './memo.js'
import { Pacer } from './pacer.js'
import { givenUp, pollAgain, pollOnce } from './poll.js'
import { faultOf, sharedClient } from './provider.js'
import { sendPush } from './push.js'

export { diagnose } from './diagnose.js'

const STORE_RETRY_MS = 250

/** A delivery is one push, and then one poll at each turn until the push is answered or lapses. */
export function createChannel(context: ChannelContext): Channel<Memo, Answer> {
  const { log } = context
  const settings = context.config.settings.channels.ciba!
  const shared = sharedClient(settings)
  const pacer = new Pacer()

  function connect(): Promise<Configuration | undefined> {
    return shared().catch((thrown: unknown) => void log.warn(`The provider cannot be used: ${faultOf(thrown).message}`))
  }

  async function begin(turn: Turn<Memo>): Promise<TurnResult<Memo>> {
    const sub = turn.person?.auth0
    if (sub === undefined) return givenUp('no_address')
    if (turn.memo?.isRequesting) return givenUp('push_unconfirmed')
    // A reminder does not go while the request itself can still be answered.
    const overlapMs = Math.ceil((turn.requestMemo?.push?.lapsesAt ?? 0) - Date.now())
    if (overlapMs > 0) return { outcome: 'progressed', againMs: overlapMs }
    const client = await connect()
    if (!client) return { outcome: 'failed', code: 'provider_unreachable' }
    const againMs = pacer.take(sub, Date.now())
    return againMs > 0 ? { outcome: 'progressed', againMs } : sendPush({ client, settings, log }, turn, sub)
  }

  async function follow(turn: Turn<Memo>, push: Push): Promise<TurnResult<Memo>> {
    if (Date.now() >= push.lapsesAt) return givenUp('push_lapsed')
    const client = await connect()
    if (!client) return pollAgain(push)
    const { actionId } = turn.action
    const decision = await pollOnce(client, push, log.child({ actionId }))
    if (typeof decision !== 'string') return decision
    const answer = { actionId, approvalId: turn.approvalId, sub: push.sub, decision, callId: turn.key }
    await keep(answer, turn.signal)
    // The stored answer is counted in any case. Casting it here too lets the delivery show a refusal.
    const refusal = await count(answer).catch(() => undefined)
    return refusal ? givenUp(refusal) : { outcome: 'progressed' }
  }

  /** The provider gives an answer only once, so this does not give up while the turn lasts. */
  async function keep(answer: Answer, signal: AbortSignal): Promise<void> {
    for (;;) {
      try {
        return await context.store(answer)
      } catch {
        await sleep(STORE_RETRY_MS, undefined, { signal })
      }
    }
  }

  /** Gives the code of a refusal, and throws if it is worth trying again. */
  async function count({ sub, ...vote }: Answer): Promise<ErrorCode | undefined> {
    try {
      await context.cast({ ...vote, identity: { auth0: sub } })
      return undefined
    } catch (error) {
      if (isTransient(error) || !(error instanceof HoldpointError)) throw error
      return error.code
    }
  }

  return {
    deliver: (turn) => (turn.memo?.push ? follow(turn, turn.memo.push) : begin(turn)),
    async settle(answer) {
      const refusal = await count(answer)
      if (refusal) log.warn({ actionId: answer.actionId }, `An answer to a push did not count: ${refusal}`)
    },
  }
}
