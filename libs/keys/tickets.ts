import { randomBytes } from 'node:crypto'
import { Vault } from './vault.js'

/** A ticket can be spent for this long. Whoever records that one was spent must remember it for longer. */
export const TICKET_TTL_MS = 10 * 60_000

export type Ticket<Data> = Data & { id: string; expiresAtMs: number }

/** Sealed notes that a browser carries for the inbox. One made for one purpose never opens for another. */
export class Tickets {
  private readonly vault: Vault

  constructor(secret: string) {
    this.vault = new Vault(secret)
  }

  issue(purpose: string, data: object, ttlMs = TICKET_TTL_MS): string {
    const ticket = { ...data, id: randomBytes(12).toString('hex'), expiresAtMs: Date.now() + ttlMs }
    return this.vault.seal(`ticket ${purpose}`, JSON.stringify(ticket))
  }

  /** Gives nothing for one that has expired, or that this gate did not issue. */
  read<Data>(purpose: string, text = ''): Ticket<Data> | undefined {
    try {
      const ticket = JSON.parse(this.vault.open(`ticket ${purpose}`, text)) as Ticket<Data>
      return ticket.expiresAtMs > Date.now() ? ticket : undefined
    } catch {
      return undefined
    }
  }
}
