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

/** An input whose keys are data would otherwise add fields without end. */
const MAX_FIELDS = 200

const ZOD_TYPES: Record<string, string> = {
  string: 'z.string()',
  number: 'z.number()',
  boolean: 'z.boolean()',
  array: 'z.array(z.unknown())',
}

/** Everything that an agent chose is written as a string literal, so none of it can become code. */
const quoted = (text: string): string => JSON.stringify(text)

/** Sums up what observe mode saw, in memory that grows with the tools and not with the calls. */
export class Suggestion {
  private readonly tools = new Map<string, ToolSeen>()
  private readonly agents = new Set<string>()

  get calls(): number {
    return [...this.tools.values()].reduce((sum, { calls }) => sum + calls, 0)
  }

  add({ agent, tool, observed }: Action): void {
    // In a rule a star would be a wildcard, and let through more than was seen. The other name cannot be a key.
    if (!observed || tool.includes('*') || tool === '__proto__') return
    this.agents.add(agent)
    const seen: ToolSeen = this.tools.get(tool) ?? { calls: 0, would: {}, fields: new Map() }
    this.tools.set(tool, seen)
    seen.calls++
    seen.would[observed.effect] = (seen.would[observed.effect] ?? 0) + 1
    for (const [path, value] of Object.entries(observed.shape)) {
      if (seen.fields.size >= MAX_FIELDS && !seen.fields.has(path)) continue
      const field = seen.fields.get(path) ?? { count: 0, types: new Set(), least: Infinity, most: -Infinity }
      seen.fields.set(path, field)
      field.count++
      field.types.add(typeof value === 'number' ? 'number' : value)
      if (typeof value === 'number')
        Object.assign(field, { least: Math.min(field.least, value), most: Math.max(field.most, value) })
    }
  }

  /** A whole configuration: what was seen is allowed, and anything larger asks. */
  toSource(): string {
    const tools = [...this.tools].sort(([a], [b]) => a.localeCompare(b))
    const schemas = tools.map(
      ([name, { calls, fields }]) => `    ${quoted(name)}: { input: ${schemaOf([...fields], calls)} },`,
    )
    const rules = tools.flatMap(([name, seen]) => rulesOf(name, seen))
    return [
      "import { allow, ask, defineConfig } from 'holdpoint'",
      "import { z } from 'zod'",
      '',
      '// A draft. It allows all that was seen, wanted or not: read each rule, and name your own approvers.',
      'export default defineConfig({',
      `  agents: { ${[...this.agents]
        .sort()
        .map((agent) => `${quoted(agent)}: {}`)
        .join(', ')} },`,
      '  approvers: { reviewer: {} },',
      '  tools: {',
      ...schemas,
      '  },',
      '  policy: {',
      '    rules: [',
      ...rules.map((rule) => `      ${rule}`),
      '    ],',
      '  },',
      '})',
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
    const [type, ...others] = [...(own?.types ?? [])].filter((type) => type !== 'null')
    const plain = type && others.length === 0 && inner.length === 0 ? ZOD_TYPES[type] : undefined
    const simple = plain && own!.types.has('null') ? `${plain}.nullable()` : plain
    const isAlways = own ? own.count === calls : inner.some(([, { count }]) => count === calls)
    return `${quoted(name)}: ${own ? (simple ?? 'z.unknown()') : schemaOf(inner, calls)}${isAlways ? '' : '.optional()'}`
  })
  return `z.looseObject({ ${entries.join(', ')} })`
}

function rulesOf(name: string, { calls, would, fields }: ToolSeen): string[] {
  const verdicts = Object.entries(would).map(([effect, count]) => `${effect} ${count}`)
  const comment = `// Seen ${calls} time${calls === 1 ? '' : 's'}. The policy of the time would ${verdicts.join(', ')}.`
  const bounds = [...fields]
    .filter(([, { types }]) => types.has('number'))
    .map(([path, { types, count, least, most }]) => {
      // A number that was sometimes missing, or sometimes text, needs its bound as much as any.
      const value =
        types.size === 1 && count === calls ? `input.${path}` : `Number(input?.${path.replaceAll('.', '?.')} ?? 0)`
      return `${value} >= ${Math.min(least, 0)} && ${value} <= ${Math.max(most, 0)}`
    })
  if (bounds.length === 0) return [comment, `allow(${quoted(name)}),`]
  return [
    comment,
    `allow(${quoted(name)}, { when: ({ input }) => ${bounds.join(' && ')} }),`,
    `ask(${quoted(name)}, { reason: "Larger than anything seen before" }),`,
  ]
}
