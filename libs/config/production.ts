import { RUN_TOOL, type Issue } from '#protocol'
import { matches, type NumberedRule, type RuleDefinition } from '#rules'
import type { Config } from './config.js'

const inspects = ({ effect, when, budget }: RuleDefinition): boolean => effect === 'allow' && Boolean(when ?? budget)

/** What stands between a configuration and `production: true`, whether or not that is set. */
export function productionIssues(config: Config): Issue[] {
  const { agents, policy, publicUrl } = config.settings
  const faults: [path: string, isAtFault: unknown, message: string][] = [
    ...Object.entries(agents).map(([name, { observe }]): [string, unknown, string] => [
      `agents.${name}.observe`,
      observe,
      'lets every call run, and is refused in production',
    ]),
    ['policy.fallback', policy.fallback !== 'deny', `is '${policy.fallback}', and in production must be 'deny'`],
    ['publicUrl', !publicUrl?.startsWith('https:'), 'must be an https address in production'],
  ]
  return [
    ...faults.filter(([, isAtFault]) => isAtFault).map(([path, , message]) => ({ path, message })),
    ...config.rules.filter(inspects).flatMap((rule) => missingSchemas(config, rule)),
  ]
}

function missingSchemas(config: Config, rule: NumberedRule): Issue[] {
  const path = `policy.rules[${rule.position - 1}]`
  const named = new Set([...Object.keys(config.settings.tools), ...config.rules.map(({ tool }) => tool)])
  const tools = [...named].filter((tool) => !tool.includes('*') && matches(rule.tool, tool))
  if (tools.length === 0)
    return [{ path, message: `inspects calls of '${rule.tool}': declare each such tool, with an \`input\` schema` }]
  const earlier = config.rules.slice(0, rule.position - 1).filter(({ when }) => !when)
  return tools
    .filter((tool) => lacksSchema(config, tool) && !earlier.some((other) => matches(other.tool, tool)))
    .map((tool) => ({ path, message: `inspects calls of '${tool}': give that tool an \`input\` schema` }))
}

/** The gate checks the input of a run itself. */
function lacksSchema(config: Config, tool: string): boolean {
  return tool !== RUN_TOOL && !config.tool(tool).input
}

/**
 * The rule as it applies to one tool. A wildcard also fits names that nobody declared, which no check at the start can
 * cover. In production it denies those: were it skipped, a later rule could allow what its budget would have stopped.
 */
export function appliedTo(config: Config, tool: string, rule: NumberedRule): NumberedRule {
  if (!config.settings.production || !inspects(rule) || !lacksSchema(config, tool)) return rule
  const reason = 'In production, a tool that this rule inspects needs a schema'
  return { effect: 'deny', tool: rule.tool, position: rule.position, reason }
}
