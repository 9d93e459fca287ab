import type { types } from '@slack/bolt'
import { maskedReview } from '#review'

const GAP = ' [… cut …] '

/** Slack reads these three as markup, and turns the entities back for display. */
export function escape(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')
}

function take(characters: string[], room: number): string[] {
  const escaped = characters.map(escape)
  const end = escaped.findIndex(({ length }) => (room -= length) < 0)
  return end < 0 ? escaped : escaped.slice(0, end)
}

/** Escapes the text, and if it is then too long leaves out its middle: the end may be the part that matters. */
export function fit(text: string, length: number): string {
  const whole = escape(text)
  if (whole.length <= length) return whole
  const half = Math.floor((length - GAP.length) / 2)
  const head = take([...text.slice(0, length)], half)
  const tail = take([...text.slice(-length)].reverse(), half).reverse()
  return head.join('') + GAP + tail.join('')
}

/** Someone's free text on one line, with secrets masked and invisible characters spelt out. */
export function tidy(text: string): string {
  return maskedReview({ input: null, summary: text }).summary ?? ''
}

/** The only kind of text object that users' words go into. They must have been through `fit`. */
export function plain(text: string): types.PlainTextElement {
  return { type: 'plain_text', text, emoji: false }
}

export function section(text: string): types.SectionBlock {
  return { type: 'section', text: plain(text), expand: true }
}
