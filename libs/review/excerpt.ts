import type { Field } from './fields.js'
import { reveal } from './reveal.js'

/** Fits users' text into a message, and remembers whether anything was left out, so that the message can say so. */
export class Excerpt {
  isCut = false

  /** One line, with invisible characters spelt out. The middle is what goes, since padding hides things at the end. */
  line(text: string, length: number): string {
    const whole = reveal(text).replace(/[\n\t]/g, ' ')
    if (whole.length <= length) return whole
    this.isCut = true
    const mark = ' …[cut]… '
    const half = Math.floor((length - mark.length) / 2)
    return `${whole.slice(0, half)}${mark}${whole.slice(-half)}`.toWellFormed()
  }

  fields(fields: Field[], { count, length }: { count: number; length: number }): Field[] {
    this.isCut ||= fields.length > count
    return fields.slice(0, count).map(({ path, value }) => ({
      path: this.line(path, Math.min(length, 100)),
      value: this.line(value, length),
    }))
  }
}
