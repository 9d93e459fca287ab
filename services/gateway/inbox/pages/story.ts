import type { Action, Delivery, Receipt } from '#protocol'
import { chainOf, credentialOf } from '#review'
import type { Proof } from '../../reading/log-pages.js'
import type { Case } from '../deciding/desk.js'
import { actionPath } from '../web.js'
import { html, type Content, type Html } from './html.js'
import { badge, card, facts, hidden, notice, time } from './parts.js'

const SHORT_HASH = 12

function digest(hash: string): Html {
  return html`<code title="${hash}">${hash.slice(0, SHORT_HASH)}</code>`
}

function entries(items: Content[]): Html {
  return html`<ul class="entries">
    ${items.map((item) => html`<li>${item}</li>`)}
  </ul>`
}

export function detailsOf(action: Action): Html {
  const { policy, approval, resource, createdAt, inputHash, reference, actionId, chain } = action
  const escalatesAt = approval?.escalatesAt
  return card(`Why policy ${approval ? 'asked' : 'allowed it'}`, [
    html`<p class="lead">${policy.reason ?? 'The rule gives no reason.'}</p>`,
    facts([
      ['Rule', html`${policy.rule ?? 'The fallback'} of policy <code>${policy.policyVersion}</code>`],
      ['Approvers', approval && (approval.approvers?.join(', ') ?? 'Any')],
      [approval ? 'Asked' : 'Planned', time(createdAt)],
      ['Escalates', escalatesAt && time(escalatesAt)],
      ['Through', chain && chainOf(action)],
      ['Credential', credentialOf(action)],
      ['Resource', resource],
      ['Reference', reference],
      ['Input hash', digest(inputHash)],
      ['Checkpoint', action.checkpoint && digest(action.checkpoint.digest)],
      ['Action', html`<code>${actionId}</code>`],
    ]),
  ])
}

export function votesOf({ approval }: Action): Content {
  if (!approval) return undefined
  const { votes, quorum } = approval
  const approvals = votes.filter(({ decision }) => decision === 'approved').length
  const items = votes.map(({ decision, approver, via, at, reason, standing }) => [
    decision === 'approved' ? badge('Approved', 'good') : badge('Denied', 'bad'),
    html` <bdi>${approver}</bdi>
      <span class="quiet"
        >by ${standing ? html`<a href="${actionPath(standing)}">a standing approval</a>` : via}, ${time(at)}</span
      >`,
    reason && html`<blockquote>${reason}</blockquote>`,
  ])
  return card(
    `Approvals: ${approvals} of ${quorum}`,
    votes.length > 0 ? entries(items) : html`<p class="quiet">Nobody has voted.</p>`,
  )
}

function delivery({ via, to, kind, status, code, sentAt, dueAt }: Delivery): Html {
  const state = { sent: badge('Sent', 'good'), failed: badge('Failed', 'bad'), pending: badge('Due', 'plain') }[status]
  const next = dueAt ? html`next try ${time(dueAt)}` : 'given up'
  const when = status === 'sent' ? sentAt && time(sentAt) : [code && html`<code>${code}</code>, `, next]
  return html`${state} ${via}${to && html` to <bdi>${to}</bdi>`} <span class="quiet">${kind}, ${when}</span>`
}

export function deliveriesOf({ approval }: Action): Content {
  return approval && approval.deliveries.length > 0 && card('Deliveries', entries(approval.deliveries.map(delivery)))
}

export function editsOf({ edits }: Action): Content {
  const items = edits?.map(
    ({ by, at, changed, previousHash, inputHash }) =>
      html`<bdi>${by}</bdi> changed <code>${changed.join(', ')}</code>
        <span class="quiet">${time(at)}, from ${digest(previousHash)} to ${digest(inputHash)}</span>`,
  )
  return items && card('Edits', entries(items))
}

export function standingOf({ action: { standing, actionId }, isStanding }: Case, csrf: string): Content {
  if (!standing) return undefined
  const { by, expiresAt, uses, maxUses, upTo, revokedBy } = standing
  return card('Standing approval', [
    facts([
      ['Granted by', by],
      ['Used', `${uses} of ${maxUses}`],
      ...Object.entries(upTo).map(([field, ceiling]): [string, number] => [`Highest ${field}`, ceiling]),
      revokedBy === undefined ? ['Ends', time(expiresAt)] : ['Revoked by', revokedBy],
    ]),
    isStanding &&
      html`<form class="buttons" method="post" action="${actionPath(actionId)}/revocation">
        ${hidden({ csrf })}<button class="danger">Revoke</button>
      </form>`,
  ])
}

function receipt({ seq, type, at, hash, data }: Receipt): Html {
  const who = [data.approver, data.by, data.via, data.effect].find((name) => typeof name === 'string')
  return html`<li>
    <span><strong>${type}</strong> <bdi class="quiet">${who}</bdi></span
    ><span class="quiet">${time(at, 'clock')} · #${seq} ${digest(hash)}</span>
  </li>`
}

export function receiptsOf({ receipts, keyId, fault }: Proof): Html {
  return card('Receipts', [
    fault
      ? notice('bad', `Verification failed. ${fault}`)
      : html`<p class="proof">
          ${badge('Verified', 'good')}
          <span class="quiet"
            >The hashes of these ${receipts.length} receipts hold, signed with key <code>${keyId}</code>.</span
          >
        </p>`,
    html`<ol class="timeline">
      ${receipts.map(receipt)}
    </ol>`,
  ])
}
