import { clip, HoldpointError, limits, readText, type Json } from '#protocol'
import { ToolError, type HostedExecution, type HostedTool } from './hosted.js'
import type { Untyped } from './types.js'

export interface HttpToolOptions<Input> {
  /** `{field}` in the path or query stands for that field of the input. The host cannot hold one. */
  url: string
  /** Default `POST`. */
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE'
  headers?: Record<string, string>
  /** What is sent, as JSON. Default: the input, except with GET and DELETE. */
  body?: (input: Input) => unknown
}

const FIELD = /\{(\w+)\}/g
/** With these, no connection was made, so nothing can have happened. */
const NEVER_SENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|.*CERT.*|UNABLE_TO_.*)$/

/** A hosted tool that calls one HTTP endpoint, with the connection's token and the action's id as its idempotency key. */
export function httpTool<Input = Untyped>(options: HttpToolOptions<Input>): HostedTool<Input> {
  const { url: template, method = 'POST', headers } = options
  const origin = /^https?:\/\/[^/?#{}@\\]+(?=[/?]|$)/i.exec(template)?.[0]
  if (!origin || !URL.canParse(origin)) {
    throw new HoldpointError(
      'config_invalid',
      "An httpTool's url must begin with http(s):// and a fixed host, with no user or field in it",
    )
  }
  const bodyOf = options.body ?? (method === 'GET' || method === 'DELETE' ? undefined : (input: Input) => input)

  return async ({ input, token, actionId, signal }: HostedExecution<Input>) => {
    const url = origin + filled(template.slice(origin.length), input)
    const sent = new Headers({ accept: 'application/json', 'idempotency-key': actionId })
    if (bodyOf) sent.set('content-type', 'application/json')
    if (token) sent.set('authorization', `Bearer ${token}`)
    for (const [name, value] of Object.entries(headers ?? {})) sent.set(name, value)
    const body = bodyOf && JSON.stringify(bodyOf(input))
    // A redirect would let the far side choose the host.
    const response = await fetch(url, { method, headers: sent, body, signal, redirect: 'manual' }).catch(
      (error: Error) => {
        const code = (error.cause as { code?: string } | undefined)?.code ?? error.name
        throw new ToolError(`${origin} gave no answer (${code})`, NEVER_SENT.test(code) ? 'passing' : 'unknown', {
          cause: error,
        })
      },
    )
    const text = await textOf(response)
    const { status } = response
    if (!response.ok) throw new ToolError(`${origin} answered ${status}: ${clip(text ?? '', 500)}`, kindOf(status))
    return { status, body: /[/+]json\b/.test(response.headers.get('content-type') ?? '') ? parsed(text) : text }
  }
}

function filled(template: string, input: unknown): string {
  return template.replace(FIELD, (_match, field: string) => {
    const value = (input as Record<string, unknown> | null)?.[field]
    // Escaping leaves dots as they are, and a URL's parser would take these as steps along the path.
    const isPlain =
      typeof value === 'number' || typeof value === 'boolean' || (typeof value === 'string' && !/^\.{0,2}$/.test(value))
    if (isPlain) return encodeURIComponent(value)
    throw new ToolError(
      `input.${field} cannot go into the URL: it must be a number, or text that is not empty or only dots`,
      'refused',
    )
  })
}

/** A gateway that gave up, or a redirect after a POST, says nothing of whether the work was done. */
function kindOf(status: number): ToolError['kind'] {
  if (status === 502 || status === 504 || status < 400) return 'unknown'
  return status === 408 || status === 429 || status >= 500 ? 'passing' : 'refused'
}

/** The status has said what happened, so a body that is too long or breaks off is only left out. */
async function textOf({ body }: Response): Promise<string | undefined> {
  return readText(body ?? [], limits.inputBytes / 2).catch(() => undefined)
}

function parsed(text: string | undefined): Json | undefined {
  try {
    return JSON.parse(text!) as Json
  } catch {
    return text
  }
}
