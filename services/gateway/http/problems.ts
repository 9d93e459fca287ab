import { STATUS_CODES } from 'node:http'
import type { Socket } from 'node:net'
import type { ConnectionError, FastifyReply } from 'fastify'
import type { Logger } from 'pino'
import { clip, HoldpointError, limits, tooLarge, type WireError } from '#protocol'
import { toWireError } from '#transport'
import { statusOfError } from './statuses.js'

export const PROBLEM_TYPE = 'application/problem+json'

type HttpError = Error & { statusCode?: number }

/** RFC 9457. Without a `type`, the title is the status's own phrase. */
function problemOf(status: number, { message: detail, ...details }: WireError): object {
  return { title: STATUS_CODES[status], status, detail, ...details }
}

export function sendProblem(reply: FastifyReply, error: HttpError, log: Logger): void {
  const wireError = toWireError(translate(error), log)
  const status = statusOfError(wireError.code)
  if (status === 401) void reply.header('www-authenticate', 'Bearer')
  if (status === 429 || status === 503) void reply.header('retry-after', '1')
  void reply.code(status).type(PROBLEM_TYPE).send(problemOf(status, wireError))
}

/** Fastify's own refusals. */
export function translate(error: HttpError): Error {
  const { statusCode = 500, message } = error
  if (statusCode === 413) return tooLarge('body', limits.requestBytes)
  if (statusCode === 415) return new HoldpointError('invalid_request', 'Send `Content-Type: application/json`')
  return statusCode < 500 ? new HoldpointError('invalid_request', clip(message, 200)) : error
}

const connectionFaults: Record<string, [status: number, message: string] | undefined> = {
  HPE_HEADER_OVERFLOW: [431, 'The URL and the headers are too long'],
  ERR_HTTP_REQUEST_TIMEOUT: [408, 'The request did not arrive in time'],
}

/** What Node refuses before there is a request to reply to. */
export function refuseConnection({ code }: ConnectionError, socket: Socket): void {
  const [status, message] = connectionFaults[code] ?? [400, 'This is not an HTTP request']
  const body = JSON.stringify(problemOf(status, { code: 'invalid_request', message }))
  const headers = `content-type: ${PROBLEM_TYPE}\r\ncontent-length: ${body.length}\r\nconnection: close`
  if (socket.writable) socket.write(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${body}`)
  socket.destroy()
}
