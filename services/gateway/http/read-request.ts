import { randomUUID } from 'node:crypto'
import type { FastifyRequest } from 'fastify'
import { CALL_ID_HEADER, HoldpointError, operations, type OperationName, type WireCall } from '#protocol'
import { callSchema, parseJson, validate } from '#schemas'

type Fields = Record<string, unknown>

const NUMERIC_QUERY = new Set(['index', 'limit', 'waitMs'])

/** Turns an HTTP request into the call that an SDK would have sent over NATS. */
export function readCall(operation: OperationName, request: FastifyRequest): Partial<WireCall> {
  const { headers } = request
  const query = readQuery(request.query as Fields)
  const data = operations[operation].method === 'GET' ? query : readBody(request.body as Buffer | undefined)
  if (data !== query && Object.keys(query).length > 0)
    throw new HoldpointError('invalid_request', 'This route takes its fields in the body, not in the query')
  for (const [field, value] of Object.entries(request.params as Fields)) merge(data, field, value, 'the path')
  if (operation === 'prepare') merge(data, 'idempotencyKey', headers['idempotency-key'], 'the Idempotency-Key header')
  // Minted for this one request, so that sending the request again is a second attempt, and is refused.
  if (operation === 'execute') data.attemptId ??= randomUUID()

  const id = headers[CALL_ID_HEADER]
  if (id === undefined) return { data }
  return { id: validate(callSchema, { id }, `The header ${CALL_ID_HEADER} is invalid`).id, data }
}

function readBody(body: Buffer | undefined): Fields {
  const value = body?.length ? parseJson(body) : {}
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return value as Fields
  throw new HoldpointError('invalid_request', 'The body must be a JSON object')
}

/** An empty parameter is no filter. */
function readQuery(query: Fields): Fields {
  const given = Object.entries(query).filter(([, value]) => value !== '')
  return Object.fromEntries(given.map(([name, value]) => [name, typed(name, value)]))
}

function typed(name: string, value: unknown): unknown {
  if (name === 'standing' && (value === 'true' || value === 'false')) return value === 'true'
  return NUMERIC_QUERY.has(name) && /^\d{1,15}$/.test(String(value)) ? Number(value) : value
}

function merge(data: Fields, field: string, value: unknown, source: string): void {
  if (value === undefined || (data[field] ??= value) === value) return
  throw new HoldpointError('invalid_request', `\`${field}\` differs from ${source}`)
}
