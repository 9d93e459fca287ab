/** The consequential action. A real one would call a payment provider, with `actionId` as its idempotency key. */
export function issueRefund({ orderId, amount }) {
  console.log(`  Refunded $${amount} for order ${orderId} (process ${process.pid}).`)
}
