import { HoldpointError, type Action } from '#protocol'
import type { Case } from '../deciding/desk.js'
import { actionPath, HOME } from '../web.js'
import { ballot } from './action.js'
import { html, marked, type Html } from './html.js'
import { framed, type Frame } from './layout.js'
import { argumentsOf, badge, card, hidden, originOf, refused, statusBadge, titleOf } from './parts.js'

export function bulkPage(frame: Frame, cases: (Case | HoldpointError)[]): Html {
  const count = cases.filter((found) => !(found instanceof HoldpointError)).length
  const title = `Review ${count} ${count === 1 ? 'action' : 'actions'}`
  return framed(
    frame,
    { title },
    html`<form class="narrow" method="post" action="${HOME}/bulk">
      <h1>${title}</h1>
      ${hidden({ csrf: frame.csrf })}
      ${cases.map((found) => (found instanceof HoldpointError ? refused(found) : review(found)))}
      ${count > 0 && card('Your decision', ballot(undefined, ' all'))}
    </form>`,
  )
}

function review(found: Case): Html {
  const { action } = found
  const { actionId, approvalId, status, policy } = action
  return html`<section class="card">
    ${hidden({ id: actionId, approvalId })}
    <a class="title" href="${actionPath(actionId)}">${marked(titleOf(action))}</a>
    <p class="meta">${statusBadge(status)} ${originOf(action)} <span>${policy.reason}</span></p>
    ${argumentsOf(found)}
  </section>`
}

export function resultsPage(frame: Frame, results: { actionId: string; result: Action | HoldpointError }[]): Html {
  const counted = results.filter(({ result }) => !(result instanceof HoldpointError)).length
  const title = `${counted} of ${results.length} counted`
  const rows = results.map(({ actionId, result }) => {
    const [detail, state] =
      result instanceof HoldpointError
        ? [result.message, badge('Not counted', 'bad')]
        : [originOf(result), statusBadge(result.status)]
    return html`<li>
      <div class="what">
        <a class="title" href="${actionPath(actionId)}">${actionId}</a>
        <p class="meta">${detail}</p>
      </div>
      <div class="when">${state}</div>
    </li>`
  })
  return framed(
    frame,
    { title },
    html`<div class="narrow">
      <h1>${title}</h1>
      <div class="card flush">
        <ul class="rows">
          ${rows}
        </ul>
      </div>
      <a class="button" href="${HOME}">Back to the inbox</a>
    </div>`,
  )
}
