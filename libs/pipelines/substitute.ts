import { HoldpointError, type Json } from '#protocol'

/** Fills in `${NAME}` within strings, once: a value is never read as a template. `$${` is a literal `${`. */
export function substitute<Value extends Json | undefined>(value: Value, variables: Record<string, string>): Value {
  const fill = (_match: string, name?: string): string => {
    if (name === undefined) return '${'
    if (Object.hasOwn(variables, name)) return variables[name]!
    throw new HoldpointError('pipeline_invalid', `The variable ${name} is not set`)
  }
  if (value === undefined) return value
  return JSON.parse(JSON.stringify(value), (_key, item: unknown) =>
    typeof item === 'string' ? item.replace(/\$\$\{|\$\{([A-Za-z_]\w*)\}/g, fill) : item,
  ) as Value
}
