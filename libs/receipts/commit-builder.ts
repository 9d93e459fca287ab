import { HASH_FIELD, nextHash, type Link } from './format.js'
import type { Signer } from './signatures.js'

// JSON leaves these as they are, and some readers of an export would take them for the end of a line.
const OTHER_LINE_ENDS = /[\u0085\u2028\u2029]/g
const escape = (end: string): string => `\\u${end.charCodeAt(0).toString(16).padStart(4, '0')}`

/** Chains receipts into one commit. */
export class CommitBuilder {
  private text = ''
  private seq: number
  private hash: string

  constructor(
    private readonly stream: string,
    after: Link,
    private readonly at: string,
  ) {
    this.seq = after.seq
    this.hash = after.hash
  }

  /** In UTF-16 units; as UTF-8 it is at most three times as long. */
  get length(): number {
    return this.text.length
  }

  get tip(): Link {
    return { seq: this.seq, hash: this.hash }
  }

  /** The type, the stream and the action id are the gate's own words, and need no escaping. */
  add(actionId: string, { type, data }: { type: string; data: object }): void {
    const head = `{"seq":${++this.seq},"stream":"${this.stream}","type":"${type}","at":"${this.at}"`
    const receipt = `${head},"actionId":"${actionId}","data":${JSON.stringify(data).replace(OTHER_LINE_ENDS, escape)}`
    this.hash = nextHash(this.hash, receipt)
    this.text += `${this.text ? '}\n' : ''}${receipt}${HASH_FIELD}${this.hash}"`
  }

  seal(signer: Signer): string {
    return `${this.text},"seal":${JSON.stringify(signer.seal(this.stream, this.tip))}}\n`
  }
}
