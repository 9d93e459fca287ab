import type { Json } from './json.js'

export interface Receipt {
  seq: number
  stream: string
  type: string
  at: string
  actionId: string
  data: Record<string, Json>
  hash: string
  /** On the last receipt of each commit. */
  seal?: Seal
}

export interface Seal {
  format: number
  keyId: string
  signature: string
}

/** A signed tip of one chain. */
export interface Tip extends Seal {
  stream: string
  seq: number
  hash: string
}

export type Verification =
  | { ok: true; receipts: number; streams: { stream: string; receipts: number; hash: string }[] }
  | { ok: false; stream?: string; firstBadSeq: number; reason: string }
