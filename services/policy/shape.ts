import type { Json, Shape } from '#protocol'

const MAX_FIELDS = 40
const MAX_DEPTH = 3
/** A key that is not a plain word may be data itself, as in a map from addresses to amounts. */
const FIELD_NAME = /^(?!__proto__$)[A-Za-z_][A-Za-z_]{0,39}\d{0,2}$/

/** Up to two significant digits, away from zero, so that a bound covers the number without giving it away. */
function roundedOut(value: number): number {
  const near = Number(value.toPrecision(2))
  if (Math.abs(near) >= Math.abs(value)) return near
  return Number((near + Math.sign(value) * 10 ** (Math.floor(Math.log10(Math.abs(value))) - 1)).toPrecision(2))
}

/** What observe mode keeps of an input: each field's type, and for a number roughly how large it is. */
export function shapeOf(input: Json): Shape {
  const fields: [string, Shape[string]][] = []
  const visit = (value: Json, path: string[]): void => {
    if (typeof value === 'object' && value !== null && !Array.isArray(value) && path.length < MAX_DEPTH) {
      for (const key of Object.keys(value))
        if (FIELD_NAME.test(key) && fields.length < MAX_FIELDS) visit(value[key]!, [...path, key])
    } else if (path.length > 0) {
      const type = value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value
      fields.push([path.join('.'), typeof value === 'number' ? roundedOut(value) : type])
    }
  }
  visit(input, [])
  return Object.fromEntries(fields)
}
