import type { Session } from '#client'
import type { AnswerOf } from '#protocol'

type Page = AnswerOf<'export'>

/** The log from a cursor to its end. */
export function exportedPages(gate: Session, from?: string): AsyncGenerator<Page> {
  return pages((cursor = from) => gate.call('export', { cursor }))
}

export function proofPages(gate: Session, actionId: string): AsyncGenerator<Page> {
  return pages((cursor) => gate.call('proof', { actionId, cursor }))
}

/** The next page is fetched while the caller works on this one. */
async function* pages(fetchPage: (cursor?: string) => Promise<Page>): AsyncGenerator<Page> {
  for (let page = await fetchPage(); ;) {
    const next = page.more ? fetchPage(page.cursor) : undefined
    next?.catch(() => undefined)
    yield page
    if (!next) return
    page = await next
  }
}
