import type { FastifyReply, FastifyRequest } from 'fastify'
import { HoldpointError } from '#protocol'
import { statusOfError } from '../http/statuses.js'
import type { Html } from './pages/html.js'

export const HOME = '/inbox'

export function actionPath(actionId: string): string {
  return `${HOME}/actions/${encodeURIComponent(actionId)}`
}

export function runPath(runId: string): string {
  return `${HOME}/runs/${encodeURIComponent(runId)}`
}

/** Leaves out the parameters that are empty. */
export function withQuery(path: string, parameters: Record<string, string | null | undefined>): string {
  const given = Object.entries(parameters).filter((entry): entry is [string, string] => Boolean(entry[1]))
  return given.length > 0 ? `${path}?${new URLSearchParams(given).toString()}` : path
}

/** Where to go after signing in. Only a plain path in the inbox passes, so it can never lead off the site. */
export function safeNext(next: string | null | undefined): string {
  return next && /^\/inbox(\/[\w-]{1,80}){0,3}$/.test(next) ? next : HOME
}

/** The fields of a form, whether it was posted or put in the query. */
export function fieldsFrom({ method, body, url }: FastifyRequest): URLSearchParams {
  return new URLSearchParams(method === 'POST' ? (body as Buffer | undefined)?.toString() : /\?.*/s.exec(url)?.[0])
}

export function show(reply: FastifyReply, page: Html, refusal?: HoldpointError): FastifyReply {
  if (refusal) void reply.code(statusOfError(refusal.code))
  return reply.type('text/html; charset=utf-8').send(page.markup)
}

/** For a `catch`: a refusal becomes a value that a page can show, and anything else stays a failure. */
export function asRefusal(error: unknown): HoldpointError {
  if (error instanceof HoldpointError) return error
  throw error
}

/** Browsers say where a request comes from, and no page can change what they say. */
export function assertSameOrigin({ headers }: FastifyRequest, publicUrl: string | undefined): void {
  const { origin = '', host, 'sec-fetch-site': site } = headers
  if (site ? site === 'same-origin' : origin === publicUrl || origin === `http://${host}`) return
  throw new HoldpointError('forbidden', 'This form was not sent from the inbox, so nothing was done')
}

/** Each trusted proxy adds the address that it saw. Whatever stands before those, the client wrote itself. */
export function clientOf({ headers, ip }: Pick<FastifyRequest, 'headers' | 'ip'>, proxies: number): string {
  const hops = [...(String(headers['x-forwarded-for'] ?? '').match(/[^\s,]+/g) ?? []), ip]
  return hops.at(-1 - proxies) ?? ip
}
