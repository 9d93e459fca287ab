import { HoldpointError, limits, readText, wasNeverSent, type Json } from '#protocol'
import { ToolError, type HostedExecution, type HostedTool } from './hosted.js'
import { jsonWithoutSecrets, withoutSecrets } from './secrets.js'
import type { Untyped } from './types.js'

export interface HttpToolOptions<Input> {
  /** `{field}` in the path or query stands for that field of the input. The host cannot hold one. */
  url: string
  /** Default `POST`. */
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE'
  /** Where a header's name suggests a credential, its value is masked in what the agent gets. */
  headers?: Record<string, string>
  /** What is sent, as JSON. Default: the input, except with GET and DELETE. */
  body?: (input: Input) => unknown
}

const FIELD = /\{(\w+)\}/g
const CREDENTIAL_HEADER = /auth|key|token|secret|cookie/i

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
  const secrets = Object.entries(headers ?? {})
    .filter(([name]) => CREDENTIAL_HEADER.test(name))
    .map(([name, value]) => {
      if (typeof value !== 'string')
        throw new HoldpointError('config_invalid', `An httpTool's header ${name} has no value`)
      return value.trim().replace(/^\w+ +/, '')
    })

  return async ({ input, token, actionId, signal }: HostedExecution<Input>) => {
    const url = origin + filled(template.slice(origin.length), input)
    const sent = new Headers({ accept: 'application/json', 'idempotency-key': actionId })
    if (bodyOf) sent.set('content-type', 'application/json')
    if (token) sent.set('authorization', `Bearer ${token}`)
    for (const [name, value] of Object.entries(headers ?? {})) sent.set(name, value)
    const failure = (message: string, kind: ToolError['kind'], cause?: Error): ToolError =>
      new ToolError(withoutSecrets(message, secrets), method === 'GET' && kind === 'unknown' ? 'passing' : kind, {
        cause,
      })
    const body = bodyOf && JSON.stringify(bodyOf(input))
    // A redirect would let the far side choose the host.
    const response = await fetch(url, { method, headers: sent, body, signal, redirect: 'manual' }).catch(
      (error: Error) => {
        const code = (error.cause as { code?: string } | undefined)?.code ?? error.name
        throw failure(`${origin} gave no answer (${code})`, wasNeverSent(error) ? 'passing' : 'unknown', error)
      },
    )
    const text = await textOf(response)
    const { status } = response
    // The executor cuts it short, after it has masked the token: a token that was cut could not be recognised.
    if (!response.ok) throw failure(`${origin} answered ${status}: ${text ?? ''}`, kindOf(status))
    const answer = /[/+]json\b/.test(response.headers.get('content-type') ?? '') ? parsed(text) : text
    return { status, body: secrets.length > 0 ? parsed(jsonWithoutSecrets(answer, secrets)) : answer }
  }
}

function filled(template: string, input: unknown): string {
  return template.replace(FIELD, (_match, field: string, offset: number) => {
    const value = (input as Record<string, unknown> | null)?.[field]
    const refusal = (why: string): ToolError =>
      new ToolError(`input.${field} cannot go into the URL: ${why}`, 'refused')
    if (typeof value !== 'number' && typeof value !== 'boolean' && typeof value !== 'string')
      throw refusal('it must be text, a number or a boolean')
    // Escaping leaves dots as they are, and some servers unescape a slash before they follow the path.
    const isStep = String(value)
      .split(/[/\\]/)
      .some((part) => /^\.{0,2}$/.test(part))
    if (isStep && !template.slice(0, offset).includes('?')) throw refusal('it could lead to another path')
    return encodeURIComponent(value)
  })
}

/** A server that broke down, a gateway that gave up, or a redirect after a POST says nothing of whether the work was done. */
function kindOf(status: number): ToolError['kind'] {
  if (status === 408 || status === 429 || status === 503) return 'passing'
  return status >= 400 && status < 500 ? 'refused' : 'unknown'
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
