import { tooLarge } from './json.js'
import { limits } from './limits.js'

/** In UTF-16 units, so that at three bytes each a pack is still under the limit of one request. */
const MAX_PACK_LENGTH = 256 * 1024

/** A pack leaves as soon as it has this many, so that its receiver works while its sender goes on with the rest. */
const MAX_PACK_ITEMS = 128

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

/** Gathers the JSON texts of one tick into arrays, for each destination. */
export class Packer {
  private readonly open = new Map<string, Pack>()
  private isFlushDue = false

  constructor(private readonly send: (destination: string, json: string, ids: string[]) => void) {}

  add(destination: string, json: string, id = ''): void {
    if (!this.isFlushDue) afterTick(() => this.flush())
    this.isFlushDue = true
    let pack = this.open.get(destination)
    if (!pack || pack.length + json.length > MAX_PACK_LENGTH) {
      if (pack) this.close(destination, pack)
      this.open.set(destination, (pack = { items: [], ids: [], length: 0 }))
    }
    pack.items.push(json)
    pack.ids.push(id)
    pack.length += json.length
    if (pack.items.length === MAX_PACK_ITEMS) this.close(destination, pack)
  }

  private close(destination: string, { items, ids }: Pack): void {
    this.open.delete(destination)
    this.send(destination, `[${items.join(',')}]`, ids)
  }

  private flush(): void {
    this.isFlushDue = false
    for (const [destination, pack] of [...this.open]) this.close(destination, pack)
  }
}
