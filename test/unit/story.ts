import { decide } from '#lifecycle'

export const ID = 'act_main_0123456789abcdef01234567'
export const START = Date.parse('2030-01-01T00:00:00Z')
export const MINUTE = 60_000

export const bot = { role: 'agent', name: 'bot' }
export const people = {
  dana: { name: 'dana', aliases: ['dana@example.com'], isListed: true, groups: ['finance'] },
  omar: { name: 'omar', isListed: true, groups: ['finance'] },
  lee: { name: 'lee', isListed: true, groups: ['legal'] },
  kim: { name: 'kim', isListed: true, groups: ['finance'], tenants: ['acme'] },
  sam: { name: 'sam' },
}

const allowing = { effect: 'allow', rule: 1, policyVersion: 'v1' }
const grant = (callId) => ({ callId, ttlMs: 5 * MINUTE })

/** Commands with ordinary values, so that a test spells out only what it is about. */
export const commands = {
  plan: (effect, { terms = undefined, callId = 'plan', runningAs = undefined, ...plan } = {}) => ({
    type: 'plan',
    plan: { agent: 'bot', tool: 'refund', user: 'sam', inputHash: 'reviewed', requestHash: 'request', ...plan },
    ttlMs: 60 * MINUTE,
    policy: { ...allowing, effect },
    terms: effect === 'ask' ? { quorum: 1, ...terms } : undefined,
    grant: grant(callId),
    runningAs,
    executionTtlMs: runningAs && effect === 'allow' ? 10 * MINUTE : undefined,
  }),
  vote: (name, decision = 'approved', { callId = `${name}-${decision}`, ...more } = {}) => ({
    type: 'vote',
    voter: people[name],
    ballot: { decision, approver: name, via: 'api', callId },
    ...more,
  }),
  resume: (callId) => ({ type: 'resume', viewer: bot, grant: grant(callId) }),
  use: (attempt, { policy = allowing, checksFollow = false, ...more } = {}) => ({
    type: 'use',
    viewer: bot,
    attempt,
    grant: grant(attempt),
    clearance: { inputHash: 'reviewed', policy, executionTtlMs: 10 * MINUTE, checksFollow },
    ...more,
  }),
  start: (attempt, refusal?) => ({
    type: 'start',
    attempt,
    refusal,
    isAuthorized: true,
    policyVersion: 'v1',
    executionTtlMs: 10 * MINUTE,
  }),
  report: (attempt, status = 'succeeded') => ({ type: 'report', viewer: bot, attempt, status }),
  settle: (status) => ({ type: 'settle', viewer: { role: 'operator', name: 'ops' }, status }),
  cancel: (viewer = bot) => ({ type: 'cancel', viewer }),
  tick: () => ({ type: 'tick' }),
}

/** One action's history, driven through the pure lifecycle. */
export class Story {
  states = new Map()
  receipts = []
  nowMs = START

  get action() {
    return this.states.get(ID)
  }

  when(command) {
    const world = { action: (id) => this.states.get(id), entry: (key) => this.states.get(key) }
    const { draft, ...transition } = decide(world, { actionId: ID, ...command }, new Date(this.nowMs).toISOString())
    for (const [id, state] of [...draft.actions, ...draft.entries]) this.states.set(id, state)
    this.receipts.push(...draft.receipts)
    const { refusal, generation } = transition
    return { types: draft.receipts.map(({ type }) => type), code: refusal?.code, generation, transition }
  }

  after(minutes) {
    this.nowMs += minutes * MINUTE
    return this
  }
}

export function given(...history) {
  const story = new Story()
  for (const command of history) story.when(command)
  return story
}
