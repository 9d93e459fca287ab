const BITS = 2 ** 27
const PROBES = 4

/**
 * A Bloom filter of one stream's action ids, which lets a new action be planned without asking PostgreSQL whether it
 * exists. It takes 16 MB at most. At ten million ids, one new id in 200 is looked up anyway.
 */
export class IdFilter {
  private readonly words = new Int32Array(BITS / 32)

  add(actionId: string): void {
    for (let probe = 0; probe < PROBES; probe++) {
      const bit = bitOf(actionId, probe)
      this.words[bit >>> 5]! |= 1 << (bit & 31)
    }
  }

  mayHold(actionId: string): boolean {
    for (let probe = 0; probe < PROBES; probe++) {
      const bit = bitOf(actionId, probe)
      if ((this.words[bit >>> 5]! & (1 << (bit & 31))) === 0) return false
    }
    return true
  }
}

/** An id ends in 24 hex digits of a keyed hash, so its own digits serve as the probes. */
function bitOf(actionId: string, probe: number): number {
  const start = actionId.length - 24 + probe * 5
  return parseInt(actionId.slice(start, start + 7), 16) % BITS
}
