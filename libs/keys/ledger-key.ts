import type { KeyObject } from 'node:crypto'
import { deriveKey, isSame, mac } from './mac.js'

/** What only the ledger can vouch for: capabilities, and the rows that it reads back. */
export class LedgerKey {
  private readonly capabilities: KeyObject
  private readonly rows: KeyObject

  constructor(secret: string) {
    this.capabilities = deriveKey(secret, 'capabilities')
    this.rows = deriveKey(secret, 'rows')
  }

  /** Derived each time, and stored nowhere. */
  capability(actionId: string, generation: number): string {
    const subject = `${actionId}.${generation}`
    return `cap.${subject}.${mac(this.capabilities, subject)}`
  }

  /** The generation of a genuine capability for this action. */
  generationOf(actionId: string, capability: string): number | undefined {
    const generation = Number(capability.split('.')[2])
    return isSame(capability, this.capability(actionId, generation)) ? generation : undefined
  }

  signRow(text: string): string {
    return mac(this.rows, text)
  }

  isGenuineRow(text: string, signature: string): boolean {
    return isSame(signature, this.signRow(text))
  }
}
