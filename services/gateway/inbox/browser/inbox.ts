// Every page works without this. It keeps them live, shows times as the reader's own, and adds keys.

const POLL_MS = 2000
const CHART_MS = 15_000
/** A slow answer is asked for less often, so that open pages cannot keep the gate busy. */
const REST_PER_MS_TAKEN = 10
const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const

const relative = new Intl.RelativeTimeFormat('en', { style: 'long' })
const clock = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' })

const one = <Found extends HTMLElement>(selector: string): Found | null => document.querySelector<Found>(selector)
const all = <Found extends HTMLElement>(selector: string): Found[] => [...document.querySelectorAll<Found>(selector)]
const boxes = (): HTMLInputElement[] => all('input[type=checkbox][name=id]')

/** Each live part as the gate last sent it. One that has not changed is left alone. */
const sent = new Map(all('[data-live]').map(({ id, innerHTML }) => [id, innerHTML]))

function showTimes(): void {
  for (const time of all<HTMLTimeElement>('time')) {
    const at = new Date(time.dateTime)
    const ms = at.getTime() - Date.now()
    const [unit, size] = UNITS.find(([, least]) => Math.abs(ms) >= least) ?? []
    const near =
      unit && size ? relative.format(Math.round(ms / size), unit) : ms > 5000 ? 'within a minute' : 'just now'
    time.title = clock.format(at)
    time.textContent = time.classList.contains('clock') ? time.title : near
  }
}

function showSelection(): void {
  const [selectAll, review] = [one<HTMLInputElement>('#select-all'), one<HTMLButtonElement>('#review')]
  if (!selectAll || !review) return
  const count = boxes().filter(({ checked }) => checked).length
  selectAll.parentElement!.hidden = false
  selectAll.checked = count > 0 && count === boxes().length
  selectAll.indeterminate = count > 0 && !selectAll.checked
  review.disabled = count === 0
  review.textContent = count === 0 ? 'Review selected' : `Review ${count} selected`
}

/** Keeps what is selected, and where the keyboard is. */
function replace(part: HTMLElement, page: Document): void {
  const fresh = page.getElementById(part.id)
  if (!fresh || sent.get(part.id) === fresh.innerHTML) return
  sent.set(part.id, fresh.innerHTML)
  const keyOf = (element: Element): string | null => element.getAttribute('href') ?? element.getAttribute('value')
  const focused = part.contains(document.activeElement) && keyOf(document.activeElement!)
  const selected = new Set(boxes().flatMap(({ checked, value }) => (checked ? value : [])))
  part.replaceChildren(...fresh.childNodes)
  for (const box of boxes()) box.checked = selected.has(box.value)
  if (focused)
    all(`#${part.id} :is(a, input)`)
      .find((each) => keyOf(each) === focused)
      ?.focus({ preventScroll: true })
  showTimes()
  showSelection()
}

async function follow(url: string, parts: HTMLElement[], everyMs: number, isMain: boolean): Promise<void> {
  const rest = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms))
  let tag = ''
  if (isMain) await rest(everyMs)
  for (;;) {
    while (document.hidden) await rest(POLL_MS)
    const startedAt = performance.now()
    try {
      const response = await fetch(url, { headers: { 'if-none-match': tag }, signal: AbortSignal.timeout(30_000) })
      // The session has ended.
      if (response.redirected) return isMain ? location.assign(response.url) : undefined
      if (isMain) one('#offline')!.hidden = response.status < 400
      if (response.ok) {
        const page = new DOMParser().parseFromString(await response.text(), 'text/html')
        for (const part of parts) replace(part, page)
        tag = response.headers.get('etag') ?? ''
      }
    } catch {
      if (isMain) one('#offline')!.hidden = false
    }
    await rest(Math.max(everyMs, Math.min(CHART_MS, (performance.now() - startedAt) * REST_PER_MS_TAKEN)))
  }
}

/** No key decides anything. */
function onKey(event: KeyboardEvent): void {
  const target = event.target as HTMLElement
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches('textarea, select, input:not([type=checkbox])'))
    return
  const rows = all('.rows > li')
  const at = rows.findIndex((row) => row.contains(target))
  if (event.key === 'j' || event.key === 'k') rows[at + (event.key === 'j' ? 1 : -1)]?.querySelector('a')?.focus()
  else if (event.key === 'x') rows[at]?.querySelector('input')?.click()
  else if (event.key === '/' && one('[type=search]')) one('[type=search]')!.focus()
  else return
  event.preventDefault()
}

document.addEventListener('keydown', onKey)
document.addEventListener('input', ({ target }) => {
  const { id, checked, name } = target as HTMLInputElement
  if (id === 'select-all') for (const box of boxes()) box.checked = checked
  // The diff is of the text as it was, and must not be approved in the belief that it has the later changes.
  if (name === 'input') one('#confirmation')?.remove()
  showSelection()
})
showTimes()
showSelection()
setInterval(showTimes, 10_000)

const liveUrl = one('main')?.dataset.liveUrl
if (liveUrl) void follow(liveUrl, all('[data-live]'), POLL_MS, true)
for (const part of all('[data-from]')) void follow(part.dataset.from!, [part], CHART_MS, false)
