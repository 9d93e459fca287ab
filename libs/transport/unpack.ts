import { HoldpointError, limits, type WireCall } from '#protocol'
import { callSchema, compiled, idOf, parseJson, validate } from '#schemas'

export interface Pack {
  /** An array of calls is answered with arrays, and a lone call with a lone answer. */
  isArray: boolean
  calls: WireCall[]
  faults: { id: string | null; error: unknown }[]
}

const decoder = new TextDecoder()

/** The services' own calls were checked at the edge. */
export function unpackTrusted(data: Uint8Array): Pack {
  return { isArray: true, calls: JSON.parse(decoder.decode(data)) as WireCall[], faults: [] }
}

export function unpack(data: Uint8Array): Pack {
  let value: unknown
  try {
    value = parseJson(data)
    if (Array.isArray(value) && value.length > limits.callsPerMessage) {
      throw new HoldpointError('invalid_request', `A message may hold at most ${limits.callsPerMessage} calls`)
    }
  } catch (error) {
    return refuseAll(data, error)
  }
  const pack: Pack = { isArray: Array.isArray(value), calls: [], faults: [] }
  for (const item of itemsOf(value)) {
    try {
      pack.calls.push(validate(compiled(callSchema), item, 'The call is invalid'))
    } catch (error) {
      pack.faults.push({ id: idOf(item), error })
    }
  }
  return pack
}

/** JSON that was refused for a duplicate key or the like still has ids, by which its sender can match the refusal. */
function refuseAll(data: Uint8Array, error: unknown): Pack {
  let value: unknown = null
  try {
    value = JSON.parse(decoder.decode(data))
  } catch {
    // It has none.
  }
  const faults = itemsOf(value)
    .slice(0, limits.callsPerMessage)
    .map((item) => ({ id: idOf(item), error }))
  return { isArray: Array.isArray(value), calls: [], faults }
}

function itemsOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [value]
}
