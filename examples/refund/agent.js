// Tries three refunds, and exits. It keeps nothing: what waits, waits in the gate.
import { ActionPendingError, connect, HoldpointError } from 'holdpoint'
import { issueRefund } from './refund.js'

const gate = await connect()
const tools = gate.guard({ 'refund.issue': issueRefund }, { user: 'sam' })

for (const [orderId, amount] of [
  ['A-1', 20],
  ['A-2', 900],
  ['A-3', 200],
]) {
  console.log(`The agent asks to refund $${amount}.`)
  try {
    // With a key, asking again after a restart finds the same action.
    await tools['refund.issue']({ orderId, amount }, { idempotencyKey: `refund-${orderId}` })
  } catch (error) {
    if (!(error instanceof HoldpointError)) throw error
    console.log(
      error.actionStatus === 'succeeded' ? '  That was done before, and is not repeated.' : `  ${error.message}.`,
    )
    if (error instanceof ActionPendingError) {
      console.log(`  To approve it, now or after any restart, run this in another terminal:\n`)
      console.log(`    npx holdpoint approve ${error.actionId} --as dana${process.env.DATA_OPTION ?? ''}\n`)
    }
  }
}
await gate.close()
