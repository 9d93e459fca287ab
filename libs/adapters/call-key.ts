// The gate's quicker canonicaliser is CommonJS, which not every runtime of the client can load.
import canonicalize from 'canonicalize'
import { assertFaithful } from '#protocol'

/**
 * An idempotency key that is the same for the same JSON, whatever the order of its keys, which stores of chat history
 * do not all keep. It throws `invalid_input` for a value that JSON cannot carry.
 */
export async function callKey(parts: Record<string, unknown>): Promise<string> {
  for (const [name, part] of Object.entries(parts)) if (part !== undefined) assertFaithful(part, name)
  const digest = await crypto.subtle.digest('SHA-256', new TextEncoder().encode(canonicalize(parts)))
  return Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, '0')).join('')
}
