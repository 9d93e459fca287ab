import type { Period } from '#read-model'
import type { SpanName } from '../deciding/overview.js'
import { HOME } from '../web.js'
import { html, type Html } from './html.js'
import { framed, type Frame } from './layout.js'
import { duration } from './parts.js'

const [WIDTH, HEIGHT] = [240, 48]
const spanNames: Record<SpanName, string> = { day: '24 hours', month: '30 days' }

interface Series {
  name: string
  valueOf: (period: Period) => number | undefined
  format: (value: number) => string
}

const series: Series[] = [
  { name: 'Backlog', valueOf: ({ backlog }) => backlog, format: (count) => count.toLocaleString('en') },
  { name: 'Median time to decide', valueOf: ({ medianMs }) => medianMs, format: duration },
]

export function trendsPage(frame: Frame, span: SpanName, periods: Period[]): Html {
  const other = span === 'day' ? 'month' : 'day'
  const decided = periods.reduce((sum, period) => sum + period.decided, 0)
  return framed(
    frame,
    { title: 'Trends' },
    html`<div class="narrow">
      <h1>Trends</h1>
      <div id="trends" class="card">
        <h2>Last ${spanNames[span]}</h2>
        ${series.map((each) => chart(each, periods, span))}
        <p class="quiet">
          ${decided.toLocaleString('en')} decided · <a href="${HOME}/trends?span=${other}">Last ${spanNames[other]}</a>
        </p>
      </div>
    </div>`,
  )
}

function chart({ name, valueOf, format }: Series, periods: Period[], span: SpanName): Html {
  const values = periods.map(valueOf)
  const latest = values.findLast((value) => value !== undefined)
  const highest = Math.max(0, ...values.map((value) => value ?? 0))
  const step = WIDTH / periods.length
  const bars = values.map((value, index) => {
    const height = value ? Math.max(3, (value / highest) * HEIGHT) : 1
    const until = periods[index]!.endsAt.slice(0, 16).replace('T', ' ')
    return html`<rect
      class="${!value && 'none'}"
      x="${index * step + 1}"
      y="${HEIGHT - height}"
      width="${step - 2}"
      height="${height}"
      rx="1"
      ><title>Until ${until} UTC: ${value === undefined ? 'none' : format(value)}</title></rect
    >`
  })
  return html`<figure>
    <figcaption>${name} <strong>${latest === undefined ? '–' : format(latest)}</strong></figcaption>
    <svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${name}, at most ${format(highest)}">${bars}</svg>
    <div class="axis">
      <span>${spanNames[span]} ago</span><span>${highest > 0 && `peak ${format(highest)}`}</span><span>now</span>
    </div>
  </figure>`
}
