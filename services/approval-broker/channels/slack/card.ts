import type { types } from '@slack/bolt'
import type { Action } from '#protocol'
import { chainOf, credentialOf, type Field } from '#review'
import type { Turn } from '../channel.js'
import { escape, fit, plain, section, tidy } from './text.js'

export const APPROVE = 'holdpoint_approve'
export const DENY = 'holdpoint_deny'

const SECTION_LENGTH = 3000
const SUMMARY_LENGTH = 1000
const LINE_LENGTH = 600
const PATH_LENGTH = 60
const MAX_FIELDS = 25

export interface Message {
  /** For notifications. Slack reads markup in it, so it never holds users' words. */
  text: string
  blocks: types.KnownBlock[]
}

type Subject = Pick<Turn<unknown>, 'action' | 'approvalId' | 'isAsking' | 'kind' | 'review' | 'reviewUrl'>

const headlines: Record<Action['status'], string> = {
  pending_approval: 'Approval needed',
  approved: 'Approved',
  capability_issued: 'Approved',
  executing: 'Approved',
  succeeded: 'Approved, and done',
  failed: 'Approved, but it failed',
  unknown: 'Approved, outcome unknown',
  denied: 'Denied',
  expired: 'Expired',
  cancelled: 'Cancelled',
}

/** The card for an action as it stands now. */
export function cardFor(subject: Subject): Message {
  const { action, approvalId, isAsking, reviewUrl } = subject
  const text = headlineOf(subject)
  const isCurrent = approvalId === action.approvalId
  const isOpen = isCurrent && action.status === 'pending_approval'
  const value = JSON.stringify({ actionId: action.actionId, approvalId })
  const buttons: types.Button[] = [
    { type: 'button', action_id: APPROVE, text: plain('Approve'), style: 'primary', value },
    { type: 'button', action_id: DENY, text: plain('Deny'), style: 'danger', value },
  ]
  const progress = progressOf(action, isCurrent)
  const blocks: (types.KnownBlock | false)[] = [
    { type: 'header', text: plain(fit(`${text}: ${tidy(action.tool)}`, 150)) },
    ...(isCurrent ? contentOf(subject, isOpen) : []),
    { type: 'section', fields: factsOf(action) },
    progress.length > 0 && section(progress.map((line) => fit(tidy(line), LINE_LENGTH)).join('\n')),
    isAsking && { type: 'actions', elements: buttons },
    footer(reviewUrl, isOpen ? deadlineOf(action) : action.actionId),
  ]
  return { text, blocks: blocks.filter((block) => block !== false) }
}

export function reminderFor({ action, reviewUrl }: Subject): Message {
  const text = 'Reminder: this request still needs a decision'
  return { text, blocks: [section(text), footer(reviewUrl, deadlineOf(action))] }
}

function headlineOf({ action, approvalId, kind }: Subject): string {
  if (approvalId !== action.approvalId && action.status === 'pending_approval') return 'Edited'
  if (action.supersededBy) return 'Superseded'
  const isEscalated = kind === 'escalation' && action.status === 'pending_approval'
  return isEscalated ? 'Escalated for approval' : headlines[action.status]
}

function contentOf({ review }: Subject, isOpen: boolean): types.KnownBlock[] {
  if (!review) return isOpen ? [section("This tool's arguments are not kept, so they cannot be shown.")] : []
  const { summary = '', fields, isMasked } = review
  const { lines, isCut } = layOut(fields)
  const warnings = [
    (isCut || escape(summary).length > SUMMARY_LENGTH) && 'This card is cut. Read the whole request before you decide.',
    fields.length > MAX_FIELDS && `It shows ${MAX_FIELDS} of ${fields.length} arguments.`,
    isMasked && 'Some values are masked.',
  ]
  const texts = [fit(summary, SUMMARY_LENGTH), lines.join('\n'), warnings.filter(Boolean).join(' ')]
  return texts.filter((text) => text.trim()).map(section)
}

/** One line for each argument, in one section. Short ones are shown whole, and long ones share the room that is left. */
function layOut(fields: Field[]): { lines: string[]; isCut: boolean } {
  const shown = fields.slice(0, MAX_FIELDS)
  const whole = shown.map(({ path, value }) => escape(`${path}: ${value}`))
  const lines: string[] = []
  let room = SECTION_LENGTH
  const shortestFirst = [...shown.keys()].sort((a, b) => whole[a]!.length - whole[b]!.length)
  for (const [done, index] of shortestFirst.entries()) {
    const share = Math.floor(room / (shown.length - done)) - 1
    const { path, value } = shown[index]!
    const name = `${fit(path, PATH_LENGTH)}: `
    lines[index] = whole[index]!.length <= share ? whole[index]! : name + fit(value, share - name.length)
    room -= lines[index].length + 1
  }
  return { lines, isCut: shown.length < fields.length || lines.some((line, index) => line !== whole[index]) }
}

function factsOf(action: Action): types.PlainTextElement[] {
  const { user, tenant, resource, policy } = action
  const facts = {
    'Requested for': user,
    Agent: chainOf(action),
    Tenant: tenant,
    Resource: resource,
    Credential: credentialOf(action),
    Reason: policy.reason,
  }
  return Object.entries(facts).flatMap(([name, value]) =>
    value ? plain(`${name}: ${fit(tidy(value), LINE_LENGTH)}`) : [],
  )
}

function progressOf(action: Action, isCurrent: boolean): string[] {
  const { status, approval, edits, by, reason, supersededBy } = action
  const { votes, quorum } = approval!
  const inFavour = votes.filter(({ decision }) => decision === 'approved').map(({ approver }) => approver)
  const tally = status === 'pending_approval' ? ` (${inFavour.length} of ${quorum})` : ''
  const ending = `${headlines[status]}${by ? ` by ${by}` : ''}${reason ? `: ${reason}` : ''}`
  return [
    edits && `${edits.at(-1)!.by} edited the input${isCurrent ? '' : ', so this card no longer counts'}`,
    inFavour.length > 0 ? `Approved by ${inFavour.join(', ')}${tally}` : quorum > 1 && tally && `No votes yet${tally}`,
    supersededBy ? `Superseded by ${supersededBy}` : (status === 'denied' || status === 'cancelled') && ending,
  ].filter((line): line is string => Boolean(line))
}

/** Slack shows the time in each reader's own zone. */
function deadlineOf({ expiresAt }: Action): string {
  return `Decide by <!date^${Math.floor(Date.parse(expiresAt) / 1000)}^{date_short_pretty} {time}|${expiresAt}>`
}

function footer(reviewUrl: string, note: string): types.ContextBlock {
  const text = `<${escape(reviewUrl)}|See the whole request> · ${note}`
  return { type: 'context', elements: [{ type: 'mrkdwn', text, verbatim: true }] }
}
