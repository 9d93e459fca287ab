import { formatPath, type Json } from '#protocol'

/** One value of an input, laid out for reading. */
export interface Field {
  /** Such as `items[2].price`. An input that is not an object has the one field `input`. */
  path: string
  /** As JSON, so that `"5"` and `5` differ and a line break cannot pass for the start of another field. */
  value: string
}

export type Steps = (string | number)[]

/** Visits each value that holds no others, in the input's own order. `enter` may stop the descent by giving false. */
export function walk(
  value: Json,
  visit: (steps: Steps, value: Json) => void,
  enter: (steps: Steps) => boolean = () => true,
  steps: Steps = [],
): void {
  const children =
    typeof value === 'object' && value !== null
      ? Array.isArray(value)
        ? [...value.entries()]
        : Object.entries(value)
      : []
  if (children.length === 0 || !enter(steps)) return visit(steps, value)
  for (const [key, child] of children) walk(child, visit, enter, [...steps, key])
}

export function pathOf(steps: Steps): string {
  return formatPath(steps) || 'input'
}

export function fieldsOf(input: Json): Field[] {
  const fields: Field[] = []
  walk(input, (steps, value) => fields.push({ path: pathOf(steps), value: JSON.stringify(value) }))
  return fields
}

/** The paths that were added, removed or given another value. */
export function changedPaths(before: Json, after: Json): string[] {
  const [was, is] = [before, after].map((input) => new Map(fieldsOf(input).map(({ path, value }) => [path, value])))
  return [...new Set([...is!.keys(), ...was!.keys()])].filter((path) => was!.get(path) !== is!.get(path))
}
