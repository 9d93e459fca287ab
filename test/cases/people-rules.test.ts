import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import { configSource, eventually, TestGate } from '../support/gate.js'

// `onApprovalRequest` stands for a channel here: each line that it writes is somebody being paged.
const config = configSource(
  `{
  agents: { bot: {} },
  approvers: {
    dana: { email: 'dana@example.com', groups: ['finance'] },
    omar: { groups: ['finance'] },
    chief: { groups: ['board'] },
  },
  directory: async ({ user }) => {
    if (user === 'u-broken') throw new Error('no directory')
    if (user.startsWith('twin')) return { email: 'twin@example.com', groups: ['finance'] }
    return { 'u-7': { email: 'seven@example.com' }, 'u-dana': { email: 'DANA@example.com' }, 'u-clerk': { groups: ['finance'] } }[user]
  },
  tools: { refund: { input: z.object({ orderId: z.string(), amount: z.number().positive(), to: z.string().default('card') }) } },
  policy: {
    rules: [
      allow('refund', { when: ({ input }) => input.amount <= 10 }),
      ask('refund', {
        when: ({ input }) => input.amount <= 100,
        approvers: ['finance'],
        standing: { maxMs: 3_600_000, maxUses: 5, upTo: ['amount'], vary: ['orderId'] },
      }),
      ask('refund', { when: ({ input }) => input.amount <= 1000, approvers: ['finance'], quorum: 2 }),
      deny('refund', { reason: 'Over 1,000' }),
      ask('own', { approvers: ['requester'] }),
      ask('slow', { approvers: ['finance'], remindAfterMs: 1000, escalate: { afterMs: 2000, approvers: ['board'] } }),
      ask('deploy', { approvers: ['finance'] }),
    ],
  },
  onApprovalRequest: ({ actionId, kind }) => appendFileSync('pages', actionId + ' ' + kind + '\\n'),
}`,
  "import { appendFileSync } from 'node:fs'",
)

let gate, agent, dana, omar, relay
const approved = { decision: 'approved' }
const refund = (user, amount, more = {}) => ({ tool: 'refund', user, input: { orderId: 'A', amount, ...more } })
const plan = async (request) => (await agent.prepareAction(request)).actionId

function pagesOf(actionId) {
  const file = join(gate.folder, 'pages')
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : []
  return lines.filter((line) => line.startsWith(actionId)).map((line) => line.split(' ')[1])
}

beforeAll(async () => {
  gate = await TestGate.start(config)
  agent = await gate.connect('agent', 'bot')
  dana = await gate.connect('approver', 'dana', { link: 'http' })
  omar = await gate.connect('approver', 'omar')
  relay = await gate.connect('relay', 'desk')
})
afterAll(() => gate?.dispose())

describe('case 11: the requester never approves, under any name', () => {
  test.each(['dana', 'Dana@Example.com', 'u-dana'])('as %s', async (user) => {
    const actionId = await plan(refund(user, 50))
    const refused = { code: 'forbidden', message: expect.stringContaining('requested this action') }
    await expect(dana.resolveActionApproval(actionId, approved)).rejects.toMatchObject(refused)
    await expect(relay.resolveActionApproval(actionId, { ...approved, approver: 'u-dana' })).rejects.toMatchObject(
      refused,
    )
    await expect(
      dana.resolveActionApproval(actionId, { ...approved, input: { orderId: 'A', amount: 5 } }),
    ).rejects.toMatchObject(refused)
  })

  test('one person under three names is one vote of a quorum', async () => {
    const actionId = await plan(refund('sam', 500))
    await dana.resolveActionApproval(actionId, approved)
    for (const approver of ['dana@example.com', 'u-dana'])
      await relay.resolveActionApproval(actionId, { ...approved, approver })
    expect((await agent.getAction(actionId)).approval.votes).toMatchObject([{ approver: 'dana' }])
    expect((await relay.resolveActionApproval(actionId, { ...approved, approver: 'u-clerk' })).status).toBe('approved')
  })
})

describe('the directory', () => {
  test('someone whom it knows under two names is one vote of a quorum', async () => {
    const actionId = await plan(refund('sam', 600))
    for (const approver of ['twin-1', 'twin-2']) await relay.resolveActionApproval(actionId, { ...approved, approver })
    expect(await agent.getAction(actionId)).toMatchObject({ status: 'pending_approval', approval: { votes: [{}] } })
  })

  test("an end user decides their own agent's action, and nobody else does", async () => {
    const actionId = await plan({ tool: 'own', input: {}, user: 'u-7' })
    await expect(dana.resolveActionApproval(actionId, approved)).rejects.toMatchObject({ code: 'forbidden' })
    expect((await relay.resolveActionApproval(actionId, { ...approved, approver: 'u-7' })).status).toBe('approved')
  })

  test('while it fails, no vote counts, since the voter might be the requester', async () => {
    const actionId = await plan(refund('u-broken', 50))
    const { status, body } = await gate.http('POST', `/v1/actions/${actionId}/approval`, {
      token: gate.token('approver', 'dana'),
      body: approved,
    })
    expect([status, body.code, (await agent.getAction(actionId)).status]).toEqual([
      503,
      'directory_failed',
      'pending_approval',
    ])
  })
})

describe('case 13: edits', () => {
  const edit = (actionId, amount, more = {}) =>
    dana.resolveActionApproval(actionId, { ...approved, input: { orderId: 'A', amount }, ...more })

  test('one that policy or the schema refuses changes nothing', async () => {
    const actionId = await plan(refund('edit-1', 200))
    await expect(edit(actionId, 5000)).rejects.toMatchObject({ code: 'policy_denied', reason: 'Over 1,000' })
    await expect(edit(actionId, -1)).rejects.toMatchObject({ code: 'invalid_input' })
    expect(await dana.getAction(actionId)).toMatchObject({
      status: 'pending_approval',
      input: { amount: 200 },
      approval: { votes: [] },
    })
  })

  test('a valid one discards earlier votes, and only the new input runs', async () => {
    const request = refund('edit-2', 200)
    const { actionId, approvalId: old } = await agent.prepareAction(request)
    const before = await omar.resolveActionApproval(actionId, approved)
    const edited = await edit(actionId, 300)
    expect(edited).toMatchObject({
      status: 'pending_approval',
      approval: { votes: [{ approver: 'dana' }] },
      edits: [{ by: 'dana', changed: ['amount'] }],
    })
    for (const approvalId of [undefined, old]) {
      await expect(omar.resolveActionApproval(actionId, { ...approved, approvalId })).rejects.toMatchObject({
        code: 'approval_stale',
      })
    }
    await omar.resolveActionApproval(actionId, { ...approved, approvalId: edited.approvalId })

    const { capability } = await agent.resumeAction(actionId)
    await expect(agent.executeCapability(capability, request.input, () => 'ran')).rejects.toMatchObject({
      code: 'input_changed',
      by: 'dana',
    })
    expect(await agent.continueAction(actionId, ({ input, edits }) => [input.amount, edits[0].changed])).toEqual([
      300,
      ['amount'],
    ])
    const { data } = (await agent.receipts({ actionId })).items.find(({ type }) => type === 'action.edited')
    expect([data.previousHash, data.inputHash]).toEqual([before.inputHash, edited.inputHash])
  })

  test('it is held to the terms that the new input earns', async () => {
    expect((await edit(await plan(refund('edit-3', 50)), 500)).status).toBe('pending_approval')
    expect((await edit(await plan(refund('edit-4', 500)), 5)).status).toBe('approved')
  })

  test('a guarded tool runs with the edit, but `run` does not, since its function may not use the input it is given', async () => {
    const options = { user: 'edit-5', idempotencyKey: 'edited' }
    const request = { ...refund('edit-5', 50), ...options }
    await edit(await plan(request), 40)
    await expect(agent.run(request, () => 'ran')).rejects.toMatchObject({ code: 'input_changed' })
    expect(await agent.guard({ refund: ({ amount }) => amount }, options).refund(request.input)).toBe(40)
  })
})

test('case 14: a denial reaches the agent, and its repeats page nobody', async () => {
  const request = { tool: 'deploy', input: { env: 'prod' }, user: 'sam' }
  const first = await plan(request)
  await dana.resolveActionApproval(first, { decision: 'denied', reason: 'use staging' })
  await gate.restart()
  for (let turn = 0; turn < 5; turn++) {
    const error = await agent.run({ ...request, context: { turn } }, () => 'ran').catch((error) => error)
    expect(error).toMatchObject({ name: 'ApprovalDeniedError', by: 'dana', reason: 'use staging' })
    expect((await agent.receipts({ actionId: error.actionId })).items.map(({ type }) => type)).toEqual([
      'action.planned',
      'policy.decision',
      'approval.repeated',
    ])
  }
  expect((await agent.prepareAction({ ...request, input: { env: 'staging' } })).status).toBe('pending_approval')
})

describe('case 16', () => {
  test('one reminder and one escalation, however long the gate was down', async () => {
    const chief = await gate.connect('approver', 'chief')
    const actionId = await plan({ tool: 'slow', input: {}, user: 'sam' })
    await eventually(async () => (await agent.getAction(actionId)).approval.deliveries[0].status === 'sent')
    await gate.restart()
    const isDone = ({ status }) => status === 'sent'
    await eventually(async () => (await agent.getAction(actionId)).approval.deliveries.filter(isDone).length === 3)
    expect((await chief.listActions()).items).toMatchObject([
      { actionId, approval: { approvers: ['finance', 'board'] } },
    ])
    await chief.resolveActionApproval(actionId, approved)
    expect(pagesOf(actionId).sort()).toEqual(['escalation', 'reminder', 'request'])
  })

  test('a newer request supersedes, and a vote on the older one is told so', async () => {
    const deploy = (version, tool = 'deploy') =>
      plan({ tool, input: { version }, user: 'sam', supersedeKey: 'production' })
    const v1 = await deploy(1)
    await deploy(0, 'forbidden')
    expect((await agent.getAction(v1)).status).toBe('pending_approval')
    const v2 = await deploy(2)
    await expect(dana.resolveActionApproval(v1, approved)).rejects.toThrow(`superseded by ${v2}`)
    await expect(agent.continueAction(v1, () => 'ran')).rejects.toMatchObject({ actionStatus: 'cancelled' })
    expect((await dana.resolveActionApproval(v2, approved)).status).toBe('approved')
  })
})

describe('case 17: standing approvals', () => {
  const standing = { forMs: 600_000, maxUses: 3, upTo: { amount: 50 } }
  const statusOf = async (request) => (await agent.prepareAction(request)).status

  async function grantFor(user) {
    const actionId = await plan(refund(user, 20))
    await dana.resolveActionApproval(actionId, { ...approved, standing })
    return actionId
  }

  test('of five at once and one over the ceiling, exactly three run, each naming the grant', async () => {
    const grant = await grantFor('standing-1')
    const requests = [51, 50, 50, 50, 50, 50].map((amount, index) =>
      refund('standing-1', amount, { orderId: `B-${index}` }),
    )
    const results = await Promise.allSettled(requests.map((request) => agent.run(request, ({ actionId }) => actionId)))
    const ran = results.filter(({ status }) => status === 'fulfilled').map(({ value }) => value)
    expect([ran.length, results[0].reason.code]).toEqual([3, 'action_pending'])
    for (const actionId of ran) {
      const { data } = (await agent.receipts({ actionId })).items.find(({ type }) => type === 'approval.resolved')
      expect(data).toMatchObject({ approver: 'dana', via: 'standing', standing: grant })
    }
  })

  test('it covers no other user, no other field and no other rule', async () => {
    await grantFor('standing-2')
    const others = [
      refund('standing-3', 20),
      refund('standing-2', 20, { to: 'wallet' }),
      refund('standing-2', 500),
      refund('standing-2', 5000),
    ]
    expect(await Promise.all(others.map(statusOf))).toEqual([
      'pending_approval',
      'pending_approval',
      'pending_approval',
      'denied',
    ])
  })

  test('it cannot exceed what the rule permits, and then the approval does not count either', async () => {
    const actionId = await plan(refund('standing-4', 20))
    for (const wider of [{ maxUses: 6 }, { forMs: 3_600_001 }, { upTo: {} }]) {
      await expect(
        dana.resolveActionApproval(actionId, { ...approved, standing: { ...standing, ...wider } }),
      ).rejects.toMatchObject({ code: 'invalid_request' })
    }
    expect((await agent.getAction(actionId)).status).toBe('pending_approval')
    await expect(
      dana.resolveActionApproval(await plan(refund('standing-4', 500)), { ...approved, standing }),
    ).rejects.toMatchObject({ code: 'forbidden' })
  })

  test('it is granted, listed and revoked from the command line, which also stops what has not started', async () => {
    const grant = await plan(refund('standing-5', 20))
    await gate.cli(['approve', grant, '--as', 'dana', '--for', '10m', '--uses', '3', '--up-to', 'amount=50'])
    const waiting = await agent.prepareAction(refund('standing-5', 30))
    expect((await gate.cli(['standing', 'list'])).stdout).toMatch(
      new RegExp(`${grant} .* by dana: 1 of 3 used, amount up to 50`),
    )
    expect((await gate.cli(['standing', 'revoke', grant])).stdout).toContain('revoked by local:')
    expect(await statusOf(refund('standing-5', 30))).toBe('pending_approval')
    await expect(agent.executeCapability(waiting.capability, refund('', 30).input, () => 'ran')).rejects.toThrow(
      'revoked the standing approval',
    )
    expect((await dana.listActions({ standing: true, user: 'standing-5' })).items).toEqual([])
  })
})
