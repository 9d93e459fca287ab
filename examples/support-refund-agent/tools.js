import { appendFile } from 'node:fs/promises'
import { tool } from 'ai'
import { executionOf } from 'holdpoint/vercel-ai'
import { z } from 'zod'

/** The one function that moves money. A file takes the place of a payment provider, whose idempotency key is `actionId`. */
export async function issueRefund({ orderId, amount }, { actionId, user, setReference }) {
  const refund = { refundId: `re_${crypto.randomUUID()}`, orderId, amount }
  await appendFile(process.env.PAYMENTS_FILE ?? 'payments.jsonl', `${JSON.stringify({ ...refund, actionId, user })}\n`)
  setReference(refund.refundId)
  return refund
}

export const tools = {
  refund: tool({
    description: 'Refunds an order, in US dollars',
    inputSchema: z.object({ orderId: z.string(), amount: z.number(), reason: z.string() }),
    execute: (input, options) => issueRefund(input, executionOf(options)),
  }),
}
