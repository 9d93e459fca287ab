import { actionStatuses, type Action, type Page } from '#protocol'
import { actionPath, HOME, withQuery } from '../web.js'
import { html, marked, type Content, type Html } from './html.js'
import { framed, lists, type Frame, type ListName } from './layout.js'
import { notice, originOf, statusBadge, statuses, time, titleOf } from './parts.js'

export const filterNames = ['search', 'tool', 'agent', 'user', 'tenant', 'status'] as const
export type Filters = Partial<Record<(typeof filterNames)[number], string>>

const exactFilters = [
  ['tool', 'Tool'],
  ['agent', 'Agent'],
  ['user', 'Requester'],
  ['tenant', 'Tenant'],
] as const

export function listPage(
  frame: Frame,
  list: ListName,
  filters: Filters,
  { items, nextCursor }: Page<Action>,
  cursor?: string,
): Html {
  const { title, empty } = lists[list]
  const path = HOME + lists[list].path
  const isInbox = list === 'awaiting'
  const isFiltered = Object.values(filters).some(Boolean)
  const rows = html`<div id="rows" data-live>
    ${items.length === 0 && html`<p class="empty">${isFiltered ? 'Nothing matches.' : empty}</p>`}
    <ul class="rows">
      ${items.map((action) => row(action, list))}
    </ul>
    ${nextCursor && html`<a class="more" href="${withQuery(path, { ...filters, cursor: nextCursor })}">Older</a>`}
  </div>`

  return framed(
    frame,
    { title, list, liveUrl: withQuery(path, { ...filters, cursor }) },
    html`<h1>${title}</h1>
      ${list === 'unknown' && notice('warn', html`These started and never reported back, so each may or may not have taken effect. None runs again. An operator finds out, and records it with <code>holdpoint settle</code>.`)}
      <div class="columns">
        <div>
          ${filterForm(path, list, filters)}
          <form class="card flush" action="${HOME}/bulk">
            ${
              isInbox &&
              html`<div class="toolbar">
                <label class="inline" hidden><input type="checkbox" id="select-all" /> Select all</label>
                <button id="review">Review selected</button>
              </div>`
            }
            ${rows}
          </form>
        </div>
        <aside>
          <div id="trends" class="card" data-from="${HOME}/trends">
            <a href="${HOME}/trends">Backlog and time to decide</a>
          </div>
          <p class="keys quiet"><kbd>j</kbd> <kbd>k</kbd> move · <kbd>x</kbd> select · <kbd>/</kbd> search</p>
        </aside>
      </div>`,
  )
}

function filterForm(path: string, list: ListName, filters: Filters): Html {
  const { search, ...exact } = filters
  const options = actionStatuses.map(
    (status) =>
      html`<option value="${status}" ${status === filters.status && 'selected'}>${statuses[status][0]}</option>`,
  )
  return html`<form class="filters" action="${path}" role="search">
    <input
      type="search"
      name="search"
      value="${search}"
      maxlength="200"
      aria-label="Search"
      placeholder="Tool, person, resource…"
    />
    <button>Search</button>
    <details ${Object.values(exact).some(Boolean) && 'open'}>
      <summary>Filters</summary>
      <div class="fields">
        ${exactFilters.map(([name, label]) => html`<label>${label} <input name="${name}" value="${filters[name]}" /></label>`)}
        ${
          list === 'history' &&
          html`<label
            >Status
            <select name="status">
              <option value="">Any</option>
              ${options}
            </select></label
          >`
        }
      </div>
      <a href="${path}">Clear</a>
    </details>
  </form>`
}

function row(action: Action, list: ListName): Html {
  const { actionId, policy } = action
  return html`<li>
    ${list === 'awaiting' && html`<label class="pick"><input type="checkbox" name="id" value="${actionId}" aria-label="Select ${titleOf(action)}" /></label>`}
    <div class="what">
      <a class="title" href="${actionPath(actionId)}">${marked(titleOf(action))}</a>
      <p class="meta">${originOf(action)} ${policy.reason && html`<span>${policy.reason}</span>`}</p>
    </div>
    <div class="when">${standingOf(action, list)}</div>
  </li>`
}

function standingOf({ status, approval, standing, createdAt, expiresAt, updatedAt }: Action, list: ListName): Content {
  const { votes = [], quorum = 0 } = approval ?? {}
  if (list === 'standing')
    return html`<span>${standing!.uses} of ${standing!.maxUses} used</span
      ><span>ends ${time(standing!.expiresAt)}</span>`
  if (list === 'awaiting') {
    const progress = quorum > 1 ? html`${votes.length} of ${quorum} approvals` : time(createdAt)
    return html`<span>${progress}</span><span>expires ${time(expiresAt)}</span>`
  }
  const voters = votes.map(({ approver }) => approver).join(', ')
  return html`${statusBadge(status)}<span>${voters && html`<bdi>${voters}</bdi> · `}${time(updatedAt)}</span>`
}
