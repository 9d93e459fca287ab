import { createHash, timingSafeEqual } from 'node:crypto'
import { generateText, stepCountIs } from 'ai'
import express from 'express'
import { connect, HoldpointError } from 'holdpoint'
import { guardTools, isNotice } from 'holdpoint/vercel-ai'
import { page } from './page.js'
import { issueRefund, tools } from './tools.js'

const NOTICE_STATUSES = { pending: 202, denied: 403, invalid: 422, unavailable: 503 }
const ERROR_STATUSES = {
  invalid_request: 400,
  unauthenticated: 401,
  forbidden: 403,
  approval_denied: 403,
  policy_denied: 403,
  not_found: 404,
  unavailable: 503,
  overloaded: 503,
}

const digest = (text) => createHash('sha256').update(text).digest()

function bearerOf(request) {
  const token = /^Bearer (\S+)$/.exec(request.get('authorization') ?? '')?.[1]
  if (!token) throw new HoldpointError('unauthenticated', 'Send a bearer token')
  return token
}

function textOf(request, field) {
  const text = request.body?.[field]
  if (typeof text !== 'string' || !text) throw new HoldpointError('invalid_request', `${field} must be a text`)
  return text
}

/** The application holds no approver's credential: each brings their own, and the gate judges it. */
async function asApprover(request, act) {
  const approver = await connect({ token: bearerOf(request) })
  return act(approver).finally(() => approver.close())
}

/** It keeps nothing about a refund that waits, so it can be redeployed at any time. */
export function createApp({ gate, appToken, model }) {
  const app = express().use(express.json())

  // The shop's own backend, which has authenticated the customer.
  function fromShop(request, _response, next) {
    if (timingSafeEqual(digest(bearerOf(request)), digest(appToken))) return next()
    throw new HoldpointError('unauthenticated', 'This is not APP_TOKEN')
  }

  const toolsFor = (request, options) =>
    guardTools(gate, tools, { user: textOf(request, 'customer'), names: { refund: 'refund.issue' }, ...options })

  app.post('/refund', fromShop, async (request, response) => {
    const { refund } = toolsFor(request)
    const { orderId, amount, reason } = request.body
    const toolCallId = request.get('idempotency-key') || crypto.randomUUID()
    const output = await refund.execute({ orderId, amount, reason }, { toolCallId, messages: [] })
    if (!isNotice(output)) return response.json({ status: 'refunded', ...output })
    const { holdpoint: status, ...details } = output
    response.status(status === 'edited' ? 200 : (NOTICE_STATUSES[status] ?? 409)).json({ status, ...details })
  })

  app.post('/chat', fromShop, async (request, response) => {
    if (!model) throw new HoldpointError('unavailable', 'Set MODEL to use /chat')
    const pending = new Set()
    const { text } = await generateText({
      model,
      prompt: textOf(request, 'message'),
      tools: toolsFor(request, {
        conversation: crypto.randomUUID(),
        onPending: ({ actionId }) => pending.add(actionId),
      }),
      stopWhen: stepCountIs(5),
    })
    response.status(pending.size ? 202 : 200).json({ text, pending: [...pending] })
  })

  app.get('/refunds/:id', async (request, response) => {
    const action = await asApprover(request, (approver) => approver.getAction(request.params.id))
    response.set('content-security-policy', "default-src 'none'").send(page(action))
  })

  for (const [route, decision] of Object.entries({ approve: 'approved', deny: 'denied' })) {
    app.post(`/refunds/:id/${route}`, async (request, response) => {
      const vote = { decision, reason: request.body?.reason }
      const { status } = await asApprover(request, (approver) =>
        approver.resolveActionApproval(request.params.id, vote),
      )
      response.json({ status })
    })
  }

  // For when the callback cannot get through. Whichever comes second finds that the refund has been made.
  app.post('/refunds/:id/resume', fromShop, async (request, response) => {
    const refund = await gate.continueAction(request.params.id, (execution) => issueRefund(execution.input, execution))
    response.json({ status: 'refunded', ...refund })
  })

  app.post('/holdpoint', gate.handler({ 'refund.issue': issueRefund }))

  return app.use((error, _request, response, next) => {
    if (error instanceof HoldpointError) return response.status(ERROR_STATUSES[error.code] ?? 409).json(error)
    if (error.expose) return response.status(error.status).json({ code: 'invalid_request', message: error.message })
    if (response.headersSent) return next(error)
    console.error(error)
    response.status(500).json({ code: 'internal', message: 'The request failed' })
  })
}
