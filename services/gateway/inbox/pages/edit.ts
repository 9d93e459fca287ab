import type { Action, HoldpointError, Json } from '#protocol'
import { changedPaths, fieldsOf } from '#review'
import { actionPath } from '../web.js'
import { editable, html, marked, type Html } from './html.js'
import { framed, type Frame } from './layout.js'
import { card, hidden, notice, originOf, refused, titleOf, value } from './parts.js'

interface Draft {
  text: string
  /** What the tool's schema makes of the text, once they have asked to review it. */
  after?: Json
  refusal?: HoldpointError
}

export function editPage(frame: Frame, action: Action, { text, after, refusal }: Draft): Html {
  const path = actionPath(action.actionId)
  const fields = hidden({ csrf: frame.csrf, approvalId: action.approvalId })
  const input = editable(text)
  const confirmation =
    after !== undefined &&
    html`<section class="card" id="confirmation">
      <h2>Your changes</h2>
      ${diff(action.input ?? null, after)}
      <p class="quiet">Policy judges the new arguments, and earlier votes no longer count.</p>
      <form class="buttons" method="post" action="${path}/decision">
        ${fields}${hidden({ input })}
        <button class="primary" name="decision" value="approved">Approve with these changes</button>
      </form>
    </section>`

  return framed(
    frame,
    { title: `Edit ${action.tool}` },
    html`<div class="narrow">
      ${refused(refusal)}
      <h1 class="subject">${marked(titleOf(action))}</h1>
      <p class="meta">${originOf(action)}</p>
      ${confirmation}
      ${card(
        'Edit the arguments',
        html`<form method="post" action="${path}/edit">
          ${fields}
          <textarea
            class="json"
            name="input"
            rows="12"
            spellcheck="false"
            autocapitalize="off"
            aria-label="Arguments as JSON"
            required
          >
${input}</textarea>
          <div class="buttons">
            <button class="${!confirmation && 'primary'}">Review changes</button
            ><a class="button" href="${path}">Back</a>
          </div>
        </form>`,
      )}
    </div>`,
  )
}

function diff(before: Json, after: Json): Html {
  const [was, is] = [before, after].map((input) => new Map(fieldsOf(input).map((field) => [field.path, field.value])))
  const rows = changedPaths(before, after).map((path) => {
    const [old, fresh] = [was!.get(path), is!.get(path)]
    return html`<div>
      <dt>${marked(path)}</dt>
      <dd>${old && html`<del>${value(old)}</del>`}${fresh && html`<ins>${value(fresh)}</ins>`}</dd>
    </div>`
  })
  return rows.length > 0 ? html`<dl class="facts arguments">${rows}</dl>` : notice('plain', 'Nothing has changed.')
}
