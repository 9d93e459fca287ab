import { valueOf, type HashedInput } from '#config'
import { clip, limits, tooLarge, type Json } from '#protocol'
import { failureOf, type ToolConfig } from '#rules'

/** The fields that the tool keeps on its receipt, in the clear. */
export function recordedFields({ record }: ToolConfig, input: HashedInput): Record<string, Json> | undefined {
  if (!record?.length) return undefined
  const value = valueOf(input)
  const fields = record.map((path) => [path, fieldAt(value, path)] as const)
  const recorded = Object.fromEntries(fields.filter(([, field]) => field !== undefined)) as Record<string, Json>
  if (Buffer.byteLength(JSON.stringify(recorded)) <= limits.recordedBytes) return recorded
  throw tooLarge(`input (the recorded fields ${record.join(', ')})`, limits.recordedBytes)
}

/** The value at a path such as `a.b`, if there is one. */
export function fieldAt(input: unknown, path: string): unknown {
  return path.split('.').reduce(child, input)
}

function child(parent: unknown, key: string): unknown {
  return typeof parent === 'object' && parent && Object.hasOwn(parent, key)
    ? (parent as Record<string, unknown>)[key]
    : undefined
}

/** A summary only helps the approver, who also sees the input; so one that fails stops nothing. */
export function summaryOf(
  { summary }: ToolConfig,
  input: HashedInput,
  onFailure: (summary: string, cause: unknown) => void,
): string | undefined {
  try {
    const text: unknown = summary?.(valueOf(input))
    if (typeof text === 'string') return clip(text, limits.textLength)
    // An async function is a mistake, and its rejection must not end the process.
    Promise.resolve(text).catch(() => undefined)
  } catch (cause) {
    onFailure(`A tool's summary ${failureOf(cause)}`, cause)
  }
  return undefined
}
