import { limits } from '#protocol'
import type { Bus } from './bus.js'

/** In UTF-16 units. With one largest item on top, a message stays under the server's `max_payload`. */
const MAX_PACK_LENGTH = 256 * 1024

/** Sends the JSON texts of one tick to each subject as one array. */
export class Packer {
  private readonly packs = new Map<string, { items: string[]; length: number }>()
  private isScheduled = false

  constructor(private readonly bus: Bus) {}

  add(subject: string, json: string): void {
    const open = this.packs.get(subject)
    if (open && open.length + json.length <= MAX_PACK_LENGTH && open.items.length < limits.callsPerMessage) {
      open.items.push(json)
      open.length += json.length
      return
    }
    if (open) this.send(subject, open.items)
    this.packs.set(subject, { items: [json], length: json.length })
    if (this.isScheduled) return
    this.isScheduled = true
    setImmediate(() => this.flush())
  }

  private flush(): void {
    this.isScheduled = false
    for (const [subject, { items }] of this.packs) this.send(subject, items)
    this.packs.clear()
  }

  private send(subject: string, items: string[]): void {
    this.bus.publish(subject, `[${items.join(',')}]`)
  }
}
