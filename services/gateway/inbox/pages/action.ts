import { limits, type Action, type HoldpointError } from '#protocol'
import { fieldsOf } from '#review'
import type { Proof } from '../../reading/log-pages.js'
import type { Case } from '../deciding/desk.js'
import { actionPath, runPath, withQuery } from '../web.js'
import { html, marked, type Content, type Html } from './html.js'
import { framed, type Frame } from './layout.js'
import { argumentsOf, card, duration, hidden, notice, originOf, refused, statusBadge, time, titleOf } from './parts.js'
import { deliveriesOf, detailsOf, editsOf, receiptsOf, standingOf, votesOf } from './story.js'

export interface Attempt {
  /** The approval that an open page shows, when it asks for news. */
  shown?: string
  refusal?: HoldpointError
  /** What they had typed when they were refused. */
  reason?: string
}

/** The arguments and the form are never live: what someone approves is what they were shown when the page loaded. */
export function actionPage(frame: Frame, found: Case, proof: Proof, { shown, refusal, reason }: Attempt): Html {
  const { action } = found
  const { actionId, approvalId, status, expiresAt } = action
  const isPending = status === 'pending_approval'
  const liveUrl = withQuery(actionPath(actionId), { shown: approvalId })
  return framed(
    frame,
    { title: action.tool, liveUrl },
    html`${refused(refusal)}
      <h1 class="subject">${marked(titleOf(action))}</h1>
      <div id="state" data-live>
        <p class="meta">
          ${statusBadge(status)} ${originOf(action)} ${isPending && html`<span>expires ${time(expiresAt)}</span>`}
        </p>
        ${whyClosed(found, shown)}
      </div>
      <div class="columns review">
        <div>
          ${action.runId && card('Part of a run', html`<a href="${runPath(action.runId)}">See its steps so far, their output, and the steps to come</a>`)}
          ${card('Arguments', argumentsOf(found))}
          ${isPending && !found.objection && decisionCard(frame, action, reason)}
          <div id="changes" data-live>${standingOf(found, frame.csrf)}${editsOf(action)}</div>
        </div>
        <aside id="story" data-live>${detailsOf(action)}${votesOf(action)}${deliveriesOf(action)}</aside>
        <div id="receipts" data-live>${receiptsOf(proof)}</div>
      </div>`,
  )
}

/** While this is on the page, the style takes the form away. */
function whyClosed({ action, objection }: Case, shown = action.approvalId): Content {
  const { actionId, status, approvalId, edits } = action
  const isStale = shown !== approvalId && edits
  const notices = [
    status !== 'pending_approval' ? endingOf(action) : objection && notice('plain', `${objection}.`),
    isStale &&
      notice(
        'warn',
        html`<bdi>${edits.at(-1)!.by}</bdi> has edited the arguments since this page was loaded.
          <a href="${actionPath(actionId)}">Review them again</a>.`,
      ),
  ]
  return notices.some(Boolean) && html`<div class="closed">${notices}</div>`
}

function endingOf({ status, by, reason, supersededBy, approval }: Action): Html {
  const because = reason ? `: ${reason}` : '.'
  if (supersededBy)
    return notice('plain', html`Superseded by <a href="${actionPath(supersededBy)}">a newer request</a>.`)
  if (status === 'expired') return notice('plain', 'It expired, and did not run.')
  if (status === 'cancelled') return notice('plain', `Cancelled by ${by}${because}`)
  if (status === 'denied') return notice('bad', `Denied by ${by}${because}`)
  const approved = approval
    ? `Approved by ${approval.votes.map(({ approver }) => approver).join(' and ')}.`
    : 'Policy allowed it.'
  if (status !== 'unknown') return notice('good', approved)
  return notice('warn', `${approved} It started and never reported back, so it may or may not have taken effect.`)
}

export function ballot(reason: string | undefined, suffix = '', more?: Content): Html {
  return html`<label
      >Reason <span class="quiet">(optional; the agent is told why it was denied)</span>
      <textarea name="reason" rows="2" maxlength="${limits.textLength}">${reason}</textarea>
    </label>
    <div class="buttons">
      <button class="primary" name="decision" value="approved">Approve${suffix}</button>
      <button class="danger" name="decision" value="denied">Deny${suffix}</button>
      ${more}
    </div>`
}

function decisionCard({ csrf }: Frame, action: Action, reason?: string): Html {
  const path = actionPath(action.actionId)
  const fields = hidden({ csrf, approvalId: action.approvalId })
  const edit = action.input !== undefined && !action.runId && html`<a class="button" href="${path}/edit">Edit first</a>`
  const standing = standingFields(action)
  return html`<section class="card decide">
    <h2>Your decision</h2>
    <form method="post" action="${path}/decision">${fields}${ballot(reason, '', edit)}</form>
    ${
      standing &&
      html`<details>
        <summary>Also approve requests like this for a while</summary>
        <form method="post" action="${path}/decision">${fields}${standing}</form>
      </details>`
    }
  </section>`
}

function standingFields({ approval, input = null }: Action): Content {
  if (!approval?.standing) return undefined
  const { maxMs, maxUses, upTo } = approval.standing
  const values = new Map(fieldsOf(input).map(({ path, value }) => [path, value]))
  const minutes = maxMs / 60_000
  return html`<p class="quiet">
      Later requests of this kind, by the same agent for the same person, run without asking. The rule permits
      ${maxUses} within ${duration(maxMs)}.
    </p>
    <div class="fields">
      <label
        >Minutes
        <input
          type="number"
          name="minutes"
          min="0"
          max="${minutes}"
          step="any"
          value="${Math.min(10, minutes)}"
          required
      /></label>
      <label>Uses <input type="number" name="uses" min="1" max="${maxUses}" value="1" required /></label>
      ${upTo.map((field) => html`<label>${hidden({ field })}Highest ${field} <input type="number" name="ceiling" min="0" step="any" value="${values.get(field)}" required /></label>`)}
    </div>
    <div class="buttons"><button name="decision" value="approved">Grant and approve</button></div>`
}
