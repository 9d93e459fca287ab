import type { Action, ActionStatus, HoldpointError } from '#protocol'
import { fieldsOf } from '#review'
import type { Case } from '../deciding/desk.js'
import { html, marked, type Content, type Html } from './html.js'

type Tone = 'good' | 'bad' | 'warn' | 'plain'

export const statuses: Record<ActionStatus, [name: string, tone: Tone]> = {
  pending_approval: ['Waiting', 'warn'],
  approved: ['Approved', 'good'],
  capability_issued: ['About to run', 'good'],
  executing: ['Running', 'good'],
  succeeded: ['Succeeded', 'good'],
  denied: ['Denied', 'bad'],
  failed: ['Failed', 'bad'],
  unknown: ['Outcome unknown', 'bad'],
  expired: ['Expired', 'plain'],
  cancelled: ['Cancelled', 'plain'],
}

export function badge(name: string, tone: Tone): Html {
  return html`<span class="badge ${tone}">${name}</span>`
}

export function statusBadge(status: ActionStatus): Html {
  return badge(...statuses[status])
}

export function notice(tone: Tone, content: Content): Html {
  return html`<p class="notice ${tone}" role="${tone === 'bad' ? 'alert' : 'status'}">${content}</p>`
}

export function refused(refusal?: HoldpointError): Content {
  return refusal && notice('bad', html`${refusal.message} <code>${refusal.code}</code>`)
}

/** The script turns this into the reader's own time: `relative` as "in 3 hours", `clock` as a date and time. */
export function time(at: string, style: 'relative' | 'clock' = 'relative'): Html {
  return html`<time datetime="${at}" class="${style}">${at.slice(0, 19).replace('T', ' ')} UTC</time>`
}

export function hidden(fields: Record<string, string | undefined>): Content {
  return Object.entries(fields).map(([name, value]) => html`<input type="hidden" name="${name}" value="${value}" />`)
}

export function card(title: string, content: Content): Html {
  return html`<section class="card">
    <h2>${title}</h2>
    ${content}
  </section>`
}

/** Leaves out the rows that have no value. */
export function facts(rows: [name: string, value: Content][]): Html {
  const shown = rows.map(
    ([name, value]) =>
      value !== undefined &&
      value !== false &&
      html`<div>
        <dt>${name}</dt>
        <dd>${value}</dd>
      </div>`,
  )
  return html`<dl class="facts">${shown}</dl>`
}

export function titleOf({ summary, tool, resource }: Action): string {
  return summary || (resource ? `${tool} on ${resource}` : tool)
}

export function originOf({ tool, agent, user, tenant }: Action): Html {
  return html`<code>${tool}</code>
    <span><bdi>${agent}</bdi> for <bdi>${user}</bdi>${tenant && html` in <bdi>${tenant}</bdi>`}</span>`
}

/** A string is shown as it reads, between quotes that the style adds, so that `"5"` and `5` differ. */
export function value(json: string): Html {
  const isText = json.startsWith('"')
  return html`<code class="${isText ? 'text' : 'literal'}"
    >${marked(isText ? (JSON.parse(json) as string) : json)}</code
  >`
}

/** Every argument, whole and unmasked. */
export function argumentsOf({ action: { input, recorded, status }, copyFault }: Case): Content {
  if (copyFault) return notice('bad', copyFault)
  const shown = input === undefined ? recorded : input
  const rows = shown === undefined ? [] : fieldsOf(shown)
  const absence =
    status === 'pending_approval'
      ? 'This tool keeps no copy of its arguments, so they cannot be reviewed here.'
      : 'The gate keeps no arguments once an action has ended.'
  return [
    input === undefined && html`<p class="quiet">${absence} ${recorded && 'These fields are on its receipt.'}</p>`,
    html`<dl class="facts arguments">
      ${rows.map(
        (field) =>
          html`<div>
            <dt>${marked(field.path)}</dt>
            <dd>${value(field.value)}</dd>
          </div>`,
      )}
    </dl>`,
  ]
}

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
] as const

export function duration(ms: number): string {
  if (ms < 1000) return '< 1 s'
  const [unit, size] = UNITS.find(([, least]) => ms >= least) ?? ['s', 1000]
  return `${Number((ms / size).toFixed(1))} ${unit}`
}
