import { matches, type NumberedRule } from '#rules'
import type { Config } from './config.js'
import { productionIssues } from './production.js'

export interface Finding {
  /** An error is a rule that can never apply, or a reason for which production would not start. */
  level: 'error' | 'warning'
  code: 'shadowed' | 'unreachable' | 'unchecked_input' | 'open_fallback' | 'production'
  rule?: number
  message: string
}

/** Finds the rules that can never apply, and those that trust an input which nothing has checked. */
export function checkRules(config: Config): Finding[] {
  const findings = config.rules.flatMap((rule) => findingsFor(config, rule))
  for (const { path, message } of config.settings.production ? productionIssues(config) : [])
    findings.push({ level: 'error', code: 'production', message: `${path} ${message}` })
  if (config.settings.policy.fallback !== 'allow') return findings
  return [
    ...findings,
    { level: 'warning', code: 'open_fallback', message: 'The fallback allows every tool that no rule names' },
  ]
}

function findingsFor(config: Config, rule: NumberedRule): Finding[] {
  const name = `Rule ${rule.position}, ${rule.effect}('${rule.tool}'),`
  const earlier = config.rules.slice(0, rule.position - 1).find((other) => shadows(other, rule))
  if (earlier) {
    const message = `${name} never applies: rule ${earlier.position}, ${earlier.effect}('${earlier.tool}'), matches first`
    return [{ level: 'error', code: 'shadowed', rule: rule.position, message }]
  }
  const declared = Object.keys(config.settings.tools)
  const tools = declared.filter((tool) => matches(rule.tool, tool))
  const misspelt = tools.length === 0 && declared.find((tool) => matches(loosely(rule.tool), loosely(tool)))
  if (misspelt) {
    const message = `${name} is unreachable for the tool '${misspelt}': names are compared exactly`
    return [{ level: 'error', code: 'unreachable', rule: rule.position, message }]
  }
  if (
    rule.when &&
    /\binput\b/.test(String(rule.when)) &&
    !(tools.length > 0 && tools.every((tool) => config.tool(tool).input))
  ) {
    const message = `${name} reads an input that no schema checks; null <= 50 is true, and undefined > 50 is false`
    return [{ level: 'warning', code: 'unchecked_input', rule: rule.position, message }]
  }
  if (tools.length > 0 || declared.length === 0 || rule.tool.includes('*')) return []
  const message = `${name} names no declared tool, so it is unreachable if that is a typing mistake`
  return [{ level: 'warning', code: 'unreachable', rule: rule.position, message }]
}

/** One pattern covers another when it matches the other's own text, stars included. */
function shadows(earlier: NumberedRule, rule: NumberedRule): boolean {
  // Two predicates with the same text may close over different values, so only the very same function counts.
  return matches(earlier.tool, rule.tool) && (!earlier.when || earlier.when === rule.when)
}

function loosely(name: string): string {
  return name.toLowerCase().replace(/[\s._-]/g, '')
}
