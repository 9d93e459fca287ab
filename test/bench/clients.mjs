// The two round trips, through each way in. Each gives `{ approval, allowed }`.
import { randomUUID } from 'node:crypto'
import { connect } from 'nats'
import { callSubject, answerSubject, operations, readClaims } from '#protocol'
import { request } from './gate.mjs'
import { post } from './post.mjs'

export const CONNECTIONS = 64

export async function throughSdk(gate, link, { noteLength, agent: name = 'bench' } = {}) {
  const agent = await gate.connect('agent', name, link)
  const approver = await gate.connect('approver', 'dana', link)
  return {
    async approval() {
      const { actionId } = await agent.prepareAction(request('refund.large', noteLength))
      await approver.resolveActionApproval(actionId, { decision: 'approved' })
      return agent.continueAction(actionId, () => 'ok')
    },
    allowed: () => agent.run(request('refund.small', noteLength), () => 'ok'),
  }
}

/** Without the SDK: each connection has one call in flight, in a message or a request of its own. */
export async function unpacked(gate, link, { noteLength }) {
  const open = link === 'nats' ? plainNats : plainHttp
  const [agent, approver] = [gate.token('agent', 'bench'), gate.token('approver', 'dana')]
  const pair = async () => ({ agent: await open(gate, agent), approver: await open(gate, approver) })
  const idle = []
  while (idle.length < CONNECTIONS) idle.push(await pair())

  const roundTrip = (start) => async () => {
    const clients = idle.pop()
    const attemptId = randomUUID()
    const { actionId } = await start(clients, attemptId)
    const { status } = await clients.agent('outcome', { actionId, attemptId, status: 'succeeded' })
    idle.push(clients)
    return status === 'succeeded' ? 'ok' : status
  }
  return {
    approval: roundTrip(async ({ agent, approver }, attemptId) => {
      const { actionId } = await agent('prepare', request('refund.large', noteLength))
      await approver('approval', { actionId, decision: 'approved' })
      return agent('execute', { actionId, attemptId })
    }),
    allowed: roundTrip(
      async ({ agent }, attemptId) =>
        (await agent('prepare', { attemptId, ...request('refund.small', noteLength) })).execution,
    ),
  }
}

function plainHttp({ url }, token) {
  const headers = { authorization: `Bearer ${token}` }
  return (operation, data) => {
    const { path } = operations[operation]
    if (!path.includes(':actionId')) return post(url + path, data, headers)
    const { actionId, ...body } = data
    return post(url + path.replace(':actionId', actionId), body, headers)
  }
}

async function plainNats(gate, token) {
  const claims = readClaims(token)
  const nats = await connect({ servers: gate.natsUrl, user: claims.name, pass: token })
  gate.clients.push(nats)
  const inbox = randomUUID()
  let onAnswer
  nats.subscribe(answerSubject(claims, inbox), { callback: (_error, message) => onAnswer(message.json()) })
  return (operation, data) =>
    new Promise((resolve, reject) => {
      onAnswer = ({ data, error }) => (error ? reject(new Error(error.message)) : resolve(data))
      nats.publish(callSubject(claims, operation, inbox), JSON.stringify({ id: randomUUID(), data }))
    })
}
