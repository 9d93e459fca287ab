import type { JSONRPCErrorResponse, Result } from '@modelcontextprotocol/sdk/types.js'

/** A response without its id. */
export type Reply = { result: Result } | Pick<JSONRPCErrorResponse, 'error'>

/** The JSON-RPC error code by which a server says that a tool may or may not have had its effect. */
export const OUTCOME_UNKNOWN = -31_999

/** As a tool's result, so that the model reads it; as an error, so that no output schema applies to it. */
export function toolError(text: string, about: { status: string; code?: string; actionId?: string }): Reply {
  return { result: { content: [{ type: 'text', text }], isError: true, _meta: { holdpoint: about } } }
}

export function refusal(status: string, why: string): Reply {
  return toolError(`This call did not run. ${why}`, { status })
}

export function withNote(reply: Reply, text: string): Reply {
  if ('error' in reply) return { error: { ...reply.error, message: `${reply.error.message} ${text}` } }
  const content: unknown[] = Array.isArray(reply.result.content) ? reply.result.content : []
  return { result: { ...reply.result, content: [...content, { type: 'text', text }] } }
}
