import type { Session } from '#client'
import type { AnswerOf } from '#protocol'

/** The log from `cursor` to its end. The next page is fetched while the caller works on this one. */
export async function* exportedPages(gate: Session, cursor?: string): AsyncGenerator<AnswerOf<'export'>> {
  for (let page = await gate.call('export', { cursor }); ;) {
    const next = page.more ? gate.call('export', { cursor: page.cursor }) : undefined
    next?.catch(() => undefined)
    yield page
    if (!next) return
    page = await next
  }
}
