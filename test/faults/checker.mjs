import { isDeepStrictEqual } from 'node:util'

/** The status that a receipt gives its action. This is written apart from the gate's own lifecycle, on purpose. */
function statusAfter({ type, data }) {
  if (type === 'policy.decision') return { allow: 'approved', ask: 'pending_approval', deny: 'denied' }[data.effect]
  if (type === 'approval.resolved') return data.decision
  if (type === 'execution.settled') return data.status
  return {
    'capability.issued': 'capability_issued',
    'capability.expired': 'approved',
    'capability.consumed': 'executing',
    'execution.succeeded': 'succeeded',
    'execution.failed': 'failed',
    'execution.aborted': 'failed',
    'execution.unknown': 'unknown',
    'action.denied': 'denied',
    'action.cancelled': 'cancelled',
    'action.expired': 'expired',
  }[type]
}

/** An action only ever moves up these. Any other status is final. */
const RANKS = { pending_approval: 0, approved: 1, capability_issued: 1, executing: 2, unknown: 3 }
const rankOf = (status) => RANKS[status] ?? 4
const NEVER_RAN = ['denied', 'cancelled', 'expired']

/** What a gate may say to the campaign's requests, none of which is malformed. */
const REFUSALS = new Set([
  ...['unavailable', 'overloaded', 'action_pending', 'action_ended', 'action_expired', 'already_decided'],
  ...['policy_denied', 'approval_denied', 'capability_invalid', 'input_changed', 'policy_failed'],
])

/** What the checker needs of a log, by action id. Receipts are added one by one, so that no log is held whole. */
export class Story extends Map {
  receipts = 0

  add(receipt) {
    const { actionId, type, data } = receipt
    this.receipts++
    if (!this.has(actionId)) this.set(actionId, { statuses: [], plans: 0, starts: 0 })
    const action = this.get(actionId)
    if (type === 'action.planned') Object.assign(action, { key: data.resource, plans: action.plans + 1 })
    if (type === 'execution.started') action.starts++
    if (type === 'approval.resolved') action.decision = data.decision
    const status = statusAfter(receipt)
    if (!status) return
    action.statuses.push(status)
    action.changedAt = receipt.at
  }

  /** Those that have not ended, as `[actionId, { key, statuses }]`. */
  open() {
    return [...this].filter(([, { statuses }]) => rankOf(statuses.at(-1)) < RANKS.unknown)
  }
}

function groupBy(items, keyOf) {
  const groups = new Map()
  for (const item of items) {
    const key = keyOf(item)
    if (groups.has(key)) groups.get(key).push(item)
    else groups.set(key, [item])
  }
  return groups
}

function* checkAnswers({ history, story }) {
  for (const { op, key, actionId, said, status: told, error, to } of history) {
    if (to === undefined) continue
    const action = story.get(actionId)
    const lost = (what) => ['lost', `${op} of ${actionId ?? key} was answered, but the log ${what}`]
    if (error && !REFUSALS.has(error)) yield ['wrong refusal', `${op} of ${actionId ?? key} failed with ${error}`]
    else if (op === 'event' || (error && !told)) continue
    else if (!action) yield lost('does not have the action')
    else if (told && !action.statuses.includes(told)) yield lost(`never has it ${told}`)
    else if (!error && op === 'approval' && action.decision !== said) yield lost(`does not have it ${said}`)
    else if (!error && op === 'outcome' && action.statuses.at(-1) !== said) yield lost(`does not end with ${said}`)
  }
}

function* checkOrder({ history }) {
  const answers = history.filter(({ actionId, status }) => actionId && status)
  const rank = ({ status }) => rankOf(status)
  for (const [actionId, told] of groupBy(answers, ({ actionId }) => actionId)) {
    for (const later of told) {
      const earlier = told.find((other) => other.to < later.from && rank(other) > rank(later))
      if (earlier) yield ['stale', `${later.op} of ${actionId} said ${later.status}, after ${earlier.status} was told`]
    }
  }
}

function* checkEffects({ requests, history, effects, story }) {
  const calls = groupBy(history, ({ actionId }) => actionId)
  for (const [key, runs] of groupBy(effects, ({ key }) => key))
    if (runs.length > 1) yield ['ran twice', `${key} ran ${runs.length} times`]
  for (const { key, actionId, input } of effects) {
    const [asked, action, heard = []] = [requests.get(key)?.input, story.get(actionId), calls.get(actionId)]
    const wasApproved = heard.some(({ said }) => said === 'approved') && action?.decision === 'approved'
    const stopped = [...heard.map(({ status }) => status), ...(action?.statuses ?? [])].find((status) =>
      NEVER_RAN.includes(status),
    )
    if (asked?.effect !== 'allow' && !(asked?.effect === 'ask' && wasApproved))
      yield ['unapproved', `${actionId} ran, and was neither allowed nor approved`]
    else if (stopped) yield ['unapproved', `${actionId} ran, and was ${stopped}`]
    if (asked && !isDeepStrictEqual(input, asked)) yield ['other input', `${actionId} ran on ${JSON.stringify(input)}`]
    if (!action?.starts) yield ['lost', `${actionId} ran, but the log does not have its start`]
  }
}

function* checkLog({ story, verification }) {
  if (!verification.ok)
    yield ['chain', `${verification.stream} breaks at receipt ${verification.firstBadSeq}: ${verification.reason}`]
  for (const [key, actions] of groupBy(story.values(), ({ key }) => key))
    if (actions.length > 1 || actions[0].plans > 1) yield ['planned twice', `${key} was planned more than once`]
  for (const [actionId, { starts }] of story)
    if (starts > 1) yield ['ran twice', `${actionId} was started ${starts} times`]
}

function* checkEnd({ history, story, effects, readModels }) {
  if (!readModels) return
  for (const [actionId, { statuses }] of story.open()) yield ['stuck', `${actionId} is still ${statuses.at(-1)}`]
  const keys = new Set([...story.values()].map(({ key }) => key))
  for (const { op, key, to, error } of history)
    if (op === 'event' && to && !error && !keys.has(key))
      yield ['lost', `The event ${key} was stored, but never planned`]
  const ran = new Set(effects.map(({ actionId }) => actionId))
  const { live, rebuilt } = readModels
  for (const id of new Set([...live.keys(), ...rebuilt.keys()]))
    if (!isDeepStrictEqual(live.get(id), rebuilt.get(id))) yield ['read model', `${id} differs once it is rebuilt`]
  for (const [actionId, { statuses }] of story) {
    const { status } = live.get(actionId) ?? {}
    if (status !== statuses.at(-1)) yield ['read model', `${actionId} is ${status}, and ${statuses.at(-1)} in the log`]
    if (statuses.at(-1) === 'succeeded' && !ran.has(actionId))
      yield ['never ran', `${actionId} succeeded, but no tool ran`]
  }
}

/**
 * Gives each broken promise as `{ kind, detail }`. It compares no time of day, since clocks were skewed. Without
 * `readModels` the campaign was cut short, and open actions are not held against the gate.
 */
export function check(evidence) {
  return [checkLog, checkAnswers, checkOrder, checkEffects, checkEnd]
    .flatMap((part) => [...part(evidence)])
    .map(([kind, detail]) => ({ kind, detail }))
}
