import { hash } from 'node:crypto'
import { LRUCache } from 'lru-cache'
import { HoldpointError, type Principal } from '#protocol'
import { matches, type NumberedRule } from '#rules'
import { hostedLimits } from './hosted.js'
import { People } from './people.js'
import { appliedTo } from './production.js'
import type { Settings, ToolSettings } from './schema.js'

/** A validated configuration, and the look-ups that the services make in it. */
export class Config {
  readonly people: People
  readonly rules: NumberedRule[]
  /** A digest of the rules as written. It names a policy on receipts; nothing is skipped because of it. */
  readonly policyVersion: string
  private readonly rulesByTool = new LRUCache<string, NumberedRule[]>({ max: 10_000 })
  private readonly usersByAgent = new Map<string, (user: string) => boolean>()

  constructor(readonly settings: Settings) {
    const { rules, fallback } = settings.policy
    this.people = new People(settings)
    for (const [name, { users }] of Object.entries(settings.agents))
      if (users) this.usersByAgent.set(name, anyOf(users))
    // A spread would give each rule a hidden class of its own, and make trying it many times slower.
    this.rules = rules.map((rule, index) => Object.assign({}, rule, { position: index + 1 }))
    const written = this.rules.map((rule) => ({
      ...rule,
      when: rule.when?.toString(),
      amount: rule.budget?.amount.toString(),
    }))
    this.policyVersion = hash('sha256', JSON.stringify([written, fallback])).slice(0, 12)
  }

  rulesFor(tool: string): NumberedRule[] {
    let rules = this.rulesByTool.get(tool)
    if (rules) return rules
    rules = this.rules.filter((rule) => matches(rule.tool, tool)).map((rule) => appliedTo(this, tool, rule))
    this.rulesByTool.set(tool, rules)
    return rules
  }

  tool(name: string): ToolSettings {
    return own(this.settings.tools, name) ?? {}
  }

  agent(name: string): Settings['agents'][string] | undefined {
    return own(this.settings.agents, name)
  }

  connection(name: string): Settings['connections'][string] | undefined {
    return own(this.settings.connections, name)
  }

  /** Whether some tool names the connection as its own. */
  isReserved(connection: string): boolean {
    return Object.values(this.settings.tools).some((tool) => tool.connection === connection)
  }

  /** How long after "go" an outcome counts as unknown. For a hosted tool that is soon after its last try must be over. */
  executionTtlMs(name: string): number {
    const tool = this.tool(name)
    const { executionTtlMs, policyTimeoutMs, credentialTimeoutMs } = this.settings
    if (tool.executionTtlMs !== undefined || !tool.execute) return tool.executionTtlMs ?? executionTtlMs
    const { tries, timeoutMs, pauseMs } = hostedLimits(tool)
    return tries * (timeoutMs + tries * pauseMs) + policyTimeoutMs + credentialTimeoutMs
  }

  mayActFor(agent: string, user: string): boolean {
    return this.usersByAgent.get(agent)?.(user) ?? true
  }

  /** A token stops working when its agent or approver is taken out of the configuration. */
  assertListed({ role, name }: Pick<Principal, 'role' | 'name'>): void {
    if (role !== 'agent' && role !== 'approver') return
    if (Object.hasOwn(this.settings[`${role}s`], name)) return
    throw new HoldpointError('unauthenticated', `The configuration has no ${role} named "${name}"`)
  }
}

function anyOf(patterns: string[]): (text: string) => boolean {
  const exact = new Set(patterns)
  const wildcards = patterns.filter((pattern) => pattern.includes('*'))
  return (text) => exact.has(text) || wildcards.some((pattern) => matches(pattern, text))
}

function own<Value>(record: Record<string, Value>, key: string): Value | undefined {
  return Object.hasOwn(record, key) ? record[key] : undefined
}
