import { reveal } from '#review'

/** Markup that `html` made. Nothing else reaches a page unescaped. */
export class Html {
  constructor(readonly markup: string) {}
}

export type Content = Html | string | number | false | null | undefined | Content[]

const escape = (text: string): string => text.replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`)
const UNUSUAL = /[^\x20-\x7e]/gu

function markupOf(content: Content): string {
  if (content instanceof Html) return content.markup
  if (Array.isArray(content)) return content.map(markupOf).join('')
  return content === false || content === null || content === undefined ? '' : escape(reveal(String(content)))
}

/** Every value is escaped, and its invisible characters are spelled out. Attributes must be in quotes. */
export function html(parts: TemplateStringsArray, ...values: Content[]): Html {
  return new Html(parts.reduce((markup, part, index) => markup + markupOf(values[index - 1]) + part))
}

/** Also highlights what was spelled out, so that it differs from text that merely looks the same. */
export function marked(text: string): Html {
  return new Html(escape(text).replace(UNUSUAL, (one) => (reveal(one) === one ? one : `<mark>${reveal(one)}</mark>`)))
}

/** JSON for a form. Invisible characters become JSON's own escapes, so they can be seen and come back unchanged. */
export function editable(json: string): string {
  const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`
  return json.replace(UNUSUAL, (one) => (reveal(one) === one ? one : one.split('').map(escapeUnit).join('')))
}
