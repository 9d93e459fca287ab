import { connect } from 'holdpoint'

export const gate = await connect({ timeoutMs: 6000 })

/** What happened during the present job. */
export const seen = { refunds: [], pending: [] }

export function issueRefund({ orderId, amount }) {
  if (orderId === 'broken') throw new Error('The bank is closed')
  seen.refunds.push(amount)
  return `Refunded ${amount}`
}

export function onPending({ actionId }) {
  seen.pending.push(actionId)
}

export const store = new Map()

export function refill(map, entries) {
  map.clear()
  for (const [key, value] of entries) map.set(key, value)
}

/** The application's durable state, which a test carries from one process to another. */
export const disk = { read: () => [...store], write: (entries = []) => refill(store, entries) }
