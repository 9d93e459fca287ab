import type { Action } from '#protocol'

interface FieldSeen {
  count: number
  types: Set<string>
  least: number
  most: number
}

interface ToolSeen {
  calls: number
  would: Record<string, number>
  fields: Map<string, FieldSeen>
}

const ZOD_TYPES: Record<string, string> = {
  string: 'z.string()',
  number: 'z.number()',
  boolean: 'z.boolean()',
  array: 'z.array(z.unknown())',
  null: 'z.null()',
}

/** Everything that an agent chose is written as a string literal, so none of it can become code. */
const quoted = (text: string): string => JSON.stringify(text)

/** Sums up what observe mode saw, in memory that grows with the tools and not with the calls. */
export class Suggestion {
  private readonly tools = new Map<string, ToolSeen>()

  get calls(): number {
    return [...this.tools.values()].reduce((sum, { calls }) => sum + calls, 0)
  }

  add({ tool, observed }: Action): void {
    // In a rule a star would be a wildcard, and let through more than was seen.
    if (!observed || tool.includes('*')) return
    const seen: ToolSeen = this.tools.get(tool) ?? { calls: 0, would: {}, fields: new Map() }
    this.tools.set(tool, seen)
    seen.calls++
    seen.would[observed.effect] = (seen.would[observed.effect] ?? 0) + 1
    for (const [path, value] of Object.entries(observed.shape)) {
      const field = seen.fields.get(path) ?? { count: 0, types: new Set(), least: Infinity, most: -Infinity }
      seen.fields.set(path, field)
      field.count++
      field.types.add(typeof value === 'number' ? 'number' : value)
      if (typeof value === 'number')
        Object.assign(field, { least: Math.min(field.least, value), most: Math.max(field.most, value) })
    }
  }

  /** The `tools` and `policy` of a configuration: what was seen is allowed, and anything larger asks. */
  toSource(): string {
    const tools = [...this.tools].sort(([a], [b]) => a.localeCompare(b))
    const schemas = tools.map(
      ([name, { calls, fields }]) => `  ${quoted(name)}: { input: ${schemaOf([...fields], calls)} },`,
    )
    const rules = tools.flatMap(([name, seen]) => rulesOf(name, seen))
    return [
      'tools: {',
      ...schemas,
      '},',
      'policy: {',
      '  rules: [',
      ...rules.map((rule) => `    ${rule}`),
      '  ],',
      '},',
    ].join('\n')
  }
}

/** Objects are loose, so that a draft never strips a field that it did not see. */
function schemaOf(fields: [string, FieldSeen][], calls: number): string {
  const names = new Set(fields.map(([path]) => path.split('.')[0]!))
  if (names.size === 0) return 'z.unknown()'
  const entries = [...names].map((name) => {
    const own = fields.find(([path]) => path === name)?.[1]
    const inner = fields
      .filter(([path]) => path.startsWith(`${name}.`))
      .map(([path, field]): [string, FieldSeen] => [path.slice(name.length + 1), field])
    const simple = own?.types.size === 1 && inner.length === 0 ? ZOD_TYPES[[...own.types][0]!] : undefined
    const isAlways = own ? own.count === calls : inner.some(([, { count }]) => count === calls)
    return `${quoted(name)}: ${own ? (simple ?? 'z.unknown()') : schemaOf(inner, calls)}${isAlways ? '' : '.optional()'}`
  })
  return `z.looseObject({ ${entries.join(', ')} })`
}

function rulesOf(name: string, { calls, would, fields }: ToolSeen): string[] {
  const verdicts = Object.entries(would).map(([effect, count]) => `${effect} ${count}`)
  const comment = `// Seen ${calls} time${calls === 1 ? '' : 's'}. The policy of the time would ${verdicts.join(', ')}.`
  const numeric = [...fields].filter(
    ([, { types, count }]) => types.size === 1 && types.has('number') && count === calls,
  )
  const bounds = numeric.map(
    ([path, { least, most }]) => `input.${path} >= ${Math.min(least, 0)} && input.${path} <= ${Math.max(most, 0)}`,
  )
  if (bounds.length === 0) return [comment, `allow(${quoted(name)}),`]
  return [
    comment,
    `allow(${quoted(name)}, { when: ({ input }) => ${bounds.join(' && ')} }),`,
    `ask(${quoted(name)}, { reason: "Larger than anything seen before" }),`,
  ]
}
