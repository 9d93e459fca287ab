import { setTimeout as sleep } from 'node:timers/promises'
import { App, HTTPReceiver, SocketModeReceiver, type Receiver } from '@slack/bolt'
import { LRUCache } from 'lru-cache'
import type { Logger } from 'pino'
import { failureOf } from '#rules'
import { causeOf, clientOptions, silence, type SlackSettings } from './api.js'
import { fingerprintOf } from './clicks.js'

/** How far a request's time may be from ours. Bolt itself refuses only those that are older. */
const WINDOW_MS = 300_000
const MAX_BODY_BYTES = 256 * 1024
const LONGEST_PAUSE_MS = 30_000

/** A Bolt app, and the way that Slack reaches it. */
export interface Listener {
  app: App
  start(): Promise<void>
  stop(): Promise<void>
}

class Refused extends Error {}

export function createListener(settings: SlackSettings, log: Logger): Listener {
  return settings.appToken ? bySocket(settings, log) : byHttp(settings, log)
}

function appOn(receiver: Receiver, log: Logger): App {
  // With no token Bolt makes no call of its own, so a click is stored even while Slack's API is down.
  const authorize = (): Promise<object> => Promise.resolve({})
  const app = new App({ receiver, authorize, logger: silence, convoStore: false, ignoreSelf: false })
  app.error((error) => {
    const cause = error.original ?? error
    const why = cause instanceof Refused ? cause.message : (causeOf(cause) ?? `handling it ${failureOf(cause)}`)
    log.warn(`A click in Slack was not accepted: ${why}`)
    return Promise.reject(cause)
  })
  return app
}

function byHttp({ signingSecret, host, port }: SlackSettings, log: Logger): Listener {
  const warn = (line: unknown): void => {
    const why = /Failed to verify authenticity: (.*)/.exec(String(line))?.[1]
    if (why) log.warn(`A request that claims to be from Slack was refused: ${why}`)
  }
  const receiver = new HTTPReceiver({
    signingSecret: signingSecret!,
    bodyLimit: MAX_BODY_BYTES,
    logger: { ...silence, warn },
    customPropertiesExtractor: ({ headers }) => ({ sentAtMs: 1000 * Number(headers['x-slack-request-timestamp']) }),
    processEventErrorHandler: ({ error, response }) => {
      if (!response.headersSent) response.writeHead(error instanceof Refused ? 401 : 500).end()
      return Promise.resolve(true)
    },
  })
  const app = appOn(receiver, log)
  const seen = new LRUCache<string, true>({ max: 100_000, ttl: 2 * WINDOW_MS })
  app.use(async ({ body, context, next }) => {
    if (context.sentAtMs > Date.now() + WINDOW_MS) throw new Refused('it is dated in the future')
    const fingerprint = fingerprintOf(body)
    if (seen.has(fingerprint)) throw new Refused('it is a replay')
    seen.set(fingerprint, true)
    await next()
  })
  return { app, start: async () => void (await receiver.start({ host, port })), stop: () => receiver.stop() }
}

function bySocket(settings: SlackSettings, log: Logger): Listener {
  const receiver = new SocketModeReceiver({
    appToken: settings.appToken!,
    logger: silence,
    installerOptions: { clientOptions: clientOptions(settings) },
    // The client's own reconnection gives up if Slack is unreachable, with a rejection that nobody can catch.
    autoReconnectEnabled: false,
    processEventErrorHandler: () => Promise.resolve(false),
  })
  const stopping = new AbortController()

  async function stayConnected(signal: AbortSignal): Promise<void> {
    for (let pauseMs = 0; !signal.aborted; await sleep(pauseMs, undefined, { signal }).catch(() => undefined)) {
      const startedAt = Date.now()
      try {
        await receiver.start()
        await new Promise((resolve) => receiver.client.once('disconnected', resolve))
      } catch (error) {
        if (!signal.aborted) log.warn(`Socket Mode cannot connect: ${causeOf(error) ?? 'the socket closed'}`)
      }
      // Slack renews a healthy connection every few hours, and then the next is opened at once.
      const hasLasted = Date.now() - startedAt > LONGEST_PAUSE_MS
      pauseMs = hasLasted ? 0 : Math.min(2 * pauseMs || 250, LONGEST_PAUSE_MS)
    }
  }

  return {
    app: appOn(receiver, log),
    start: () => Promise.resolve(void stayConnected(stopping.signal)),
    stop: () => (stopping.abort(), receiver.stop()),
  }
}
