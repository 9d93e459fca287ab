import { ActionPendingError, connect } from 'holdpoint'

const gate = await connect()
const tools = gate.guard({ 'refund.issue': ({ amount }) => `refunded ${amount}` }, { user: 'sam' })
console.log(await tools['refund.issue']({ orderId: 'A-1', amount: 20 }))
console.log(await tools['refund.issue']({ orderId: 'A-2', amount: 200 }).catch((e) => e instanceof ActionPendingError))
await gate.close()
