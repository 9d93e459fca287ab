import { tooLarge } from './json.js'
import { limits } from './limits.js'

/** In UTF-16 units, so that at three bytes each a pack is still under the limit of one request. */
const MAX_PACK_LENGTH = 256 * 1024

/** Runtimes other than Node may have only the timer. */
const afterTick = (task: () => void): unknown =>
  typeof setImmediate === 'function' ? setImmediate(task) : setTimeout(task)

/** A `WireCall` as JSON, given its data as JSON. */
export function writeCall(id: string, data: string, timeoutMs: number): string {
  if (data.length > MAX_PACK_LENGTH && new Blob([data]).size > limits.requestBytes)
    throw tooLarge('request', limits.requestBytes)
  return `{"id":"${id}","timeoutMs":${Math.max(0, Math.floor(timeoutMs))},"data":${data}}`
}

interface Pack {
  items: string[]
  ids: string[]
  length: number
}

/** Gathers the JSON texts of one tick into one array for each destination. */
export class Packer {
  private open = new Map<string, Pack[]>()

  constructor(private readonly send: (destination: string, json: string, ids: string[]) => void) {}

  add(destination: string, json: string, id = ''): void {
    if (this.open.size === 0) afterTick(() => this.flush())
    let packs = this.open.get(destination)
    if (!packs) this.open.set(destination, (packs = []))
    let pack = packs.at(-1)
    if (!pack || pack.length + json.length > MAX_PACK_LENGTH || pack.items.length === limits.callsPerMessage) {
      packs.push((pack = { items: [], ids: [], length: 0 }))
    }
    pack.items.push(json)
    pack.ids.push(id)
    pack.length += json.length
  }

  private flush(): void {
    const { open } = this
    this.open = new Map()
    for (const [destination, packs] of open)
      for (const { items, ids } of packs) this.send(destination, `[${items.join(',')}]`, ids)
  }
}
