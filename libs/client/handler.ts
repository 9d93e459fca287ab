import { HoldpointError, isOpenStatus, readText, type Action, type WakeUp } from '#protocol'
import { complain, finish, type FinishOptions } from './finish.js'
import type { Session } from './session.js'
import { executorOf, type PlainTools } from './tools.js'

export interface HandlerOptions extends FinishOptions {
  /** The agent's `callback.secret`. Default: the gate is asked for it, which a tenant-bound token may not do. */
  secret?: string
  /** Hears, at least once, of each action that has ended, however it did. If it throws, the gate calls again. */
  onEnded?: (action: Action) => unknown
}

/** What is used of `node:http`'s request and response. They are spelt out so that the SDK's types need no others. */
interface IncomingMessage extends AsyncIterable<Uint8Array> {
  headers: Record<string, unknown>
  readableEnded: boolean
  body?: unknown
}

interface ServerResponse {
  writeHead(status: number, headers: Record<string, string | number>): { end(body: string): unknown }
}

/** For `fetch`-style servers, and for Express and `node:http`. */
export interface Handler {
  (request: Request): Promise<Response>
  (request: IncomingMessage, response: ServerResponse): Promise<void>
}

type Answer = [status: number, message: string]

const MAX_BODY_BYTES = 64 * 1024
const SECRET_KEPT_MS = 10_000
const SIGNED_HEADERS = ['webhook-id', 'webhook-timestamp', 'webhook-signature']

export function handler(session: Session, tools: PlainTools, options: HandlerOptions): Handler {
  const executor = executorOf(tools)
  let { secret } = options
  if (secret !== undefined && !/^whsec_[A-Za-z0-9+/]{32,}={0,2}$/.test(secret))
    throw new HoldpointError('usage', "secret must be the agent's callback.secret: whsec_ and then base64")
  let forgottenAt = -Infinity

  async function receive(body: string | undefined, header: (name: string) => unknown): Promise<Answer> {
    if (body === undefined) return [413, 'This is too large to be a wake-up']
    const { Webhook } = await import('standardwebhooks')
    const webhook = new Webhook((secret ??= (await session.call('callbackSecret', {})).secret))
    let wakeUp: WakeUp
    try {
      const headers = Object.fromEntries(SIGNED_HEADERS.map((name) => [name, String(header(name))]))
      wakeUp = webhook.verify(body, headers, { jsonParse: true }) as WakeUp
    } catch {
      // The operator may have changed it; the gate's retry then meets the new one.
      // Strangers' requests must not each cost the gate a call.
      if (performance.now() > forgottenAt + SECRET_KEPT_MS) [secret, forgottenAt] = [options.secret, performance.now()]
      return [401, 'The signature is wrong, or too old']
    }
    const { actionId, status, tool, hosted } = wakeUp.data
    if (!isOpenStatus(status)) await options.onEnded?.(await session.call('get', { actionId }))
    if (status !== 'approved' || hosted) return [200, 'Noted']
    if (!Object.hasOwn(tools, tool)) return [422, 'This handler does not have the tool']
    return (await finish(session, actionId, executor, options)) ? [200, 'Done'] : [503, 'It could not be run yet']
  }

  async function answer(body: Promise<string | undefined>, header: (name: string) => unknown): Promise<Answer> {
    try {
      return await receive(await body, header)
    } catch (error) {
      await complain(options, error)
      return [503, 'It could not be handled yet']
    }
  }

  return (async (request: Request | IncomingMessage, response?: ServerResponse) => {
    if ('arrayBuffer' in request) {
      const [status, message] = await answer(textOf(request.body ?? []), (name) => request.headers.get(name))
      return new Response(message, { status })
    }
    const [status, message] = await answer(
      request.readableEnded ? parsedText(request.body) : textOf(request),
      (name) => request.headers[name],
    )
    response!.writeHead(status, { 'content-type': 'text/plain', 'content-length': message.length }).end(message)
    return undefined
  }) as Handler
}

function textOf(chunks: Parameters<typeof readText>[0]): Promise<string | undefined> {
  return readText(chunks, MAX_BODY_BYTES)
}

/** A body parser has been there first. The gate sends plain `JSON.stringify` output, so that gives the signed text again. */
function parsedText(body: unknown): Promise<string | undefined> {
  if (body instanceof Uint8Array) return textOf([body])
  return Promise.resolve(typeof body === 'string' ? body : JSON.stringify(body ?? null))
}
