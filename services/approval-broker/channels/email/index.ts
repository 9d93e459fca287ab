import type { Config } from '#config'
import { HoldpointError, messageOf } from '#protocol'
import type { Channel, ChannelContext, Diagnosis } from '../channel.js'
import { approvalLetter, codeLetter } from './letter.js'
import { openPool, smtpFailure } from './smtp.js'

const MAX_CONNECTIONS = 4
const CODE_TIMEOUT_MS = 10_000

export function createChannel({ config, log }: ChannelContext): Channel<{ messageId: string }> {
  const settings = config.settings.channels.email!
  const requests = openPool(settings, MAX_CONNECTIONS)
  // Someone who is signing in does not queue behind a burst of requests.
  const codes = openPool(settings, 1)
  return {
    async deliver(turn) {
      const address = turn.address ?? turn.person?.email
      if (address === undefined) return { outcome: 'failed', code: 'no_address', isFinal: true }
      const messageId = `<${turn.key}@${settings.from.address.split('@')[1]}>`
      const thread = turn.requestMemo?.messageId
      const mail = { ...approvalLetter(turn), messageId, inReplyTo: thread, references: thread, signal: turn.signal }
      try {
        await requests.sendMail({ ...mail, to: { name: '', address } })
        return { outcome: 'sent', memo: { messageId } }
      } catch (error) {
        const { advice, ...failure } = smtpFailure(error)
        log.warn({ actionId: turn.action.actionId }, `${advice}: ${messageOf(error)}`)
        return { outcome: 'failed', ...failure }
      }
    },

    async sendCode(address, code) {
      const signal = AbortSignal.timeout(CODE_TIMEOUT_MS)
      await codes.sendMail({ ...codeLetter(code), to: { name: '', address }, signal }).catch((cause: unknown) => {
        const failure = smtpFailure(cause)
        log.warn(`A sign-in code was not sent. ${failure.advice}: ${messageOf(cause)}`)
        throw new HoldpointError('unavailable', `failed with ${failure.code}`, { cause })
      })
    },

    stop() {
      for (const pool of [requests, codes]) pool.close()
      return Promise.resolve()
    },
  }
}

export async function diagnose({ settings }: Config): Promise<Diagnosis[]> {
  const { host, port, auth } = settings.channels.email!.server
  const pool = openPool(settings.channels.email!, 1)
  try {
    await pool.verify()
    return [{ check: 'server', ok: true, detail: `${host}:${port} answers${auth ? ', and accepts the login' : ''}` }]
  } catch (error) {
    return [{ check: 'server', ok: false, detail: `${smtpFailure(error).advice} (${messageOf(error)})` }]
  } finally {
    pool.close()
  }
}
