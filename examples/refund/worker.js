// Carries out the refunds that were still open when it started, as each is approved.
import { connect, HoldpointError } from 'holdpoint'
import { issueRefund } from './refund.js'

// It goes when start.js does, however that ends.
process.once('disconnect', () => process.exit())
process.channel?.unref()

const gate = await connect()

async function finish({ actionId }) {
  await gate.waitForDecision(actionId)
  try {
    await gate.continueAction(actionId, ({ input }) => issueRefund(input))
    console.log(`  To check its receipts, run: npx holdpoint receipts verify${process.env.DATA_OPTION ?? ''}`)
  } catch (error) {
    if (!(error instanceof HoldpointError)) throw error
    console.log(`  ${error.message}.`)
  }
}

// In the order that an action goes through them, so that one which moves on meanwhile is not missed.
const open = new Map()
for (const status of ['pending_approval', 'approved', 'capability_issued']) {
  for (const action of (await gate.listActions({ status })).items) open.set(action.actionId, action)
}
await Promise.all([...open.values()].map(finish))
await gate.close()
