import type { Command } from 'commander'
import type { Config } from '#config'
import { clip, HoldpointError, limits, messageOf, type Action, type Page } from '#protocol'
import type { PolicyTest } from '#rules'
import { run, type Context } from '../context.js'
import { count, table } from '../output.js'
import { Suggestion } from '../suggestion.js'

type Example = Omit<PolicyTest, 'expect'>

interface Result {
  effect: PolicyTest['expect']
  rule?: number
  reason?: string
  /** The rule threw or hung, so this denial proves nothing about the policy. */
  failed?: true
}

export function addPolicyCommands(program: Command): void {
  const policy = program.command('policy').description('check, test and draft the policy')
  policy.command('check').description('find shadowed and unreachable rules').action(run(check))
  policy
    .command('suggest')
    .description('draft rules from what observe mode saw')
    .option('--agent <name>')
    .option('--since <time>', 'an ISO 8601 date or time')
    .action(run(suggest))
  policy
    .command('test')
    .description('run the examples in policy.tests, or try one call')
    .argument('[tool]')
    .argument('[input]', 'JSON', '{}')
    .option('--agent <name>')
    .option('--user <name>')
    .option('--tenant <name>')
    .option('--resource <name>')
    .action(
      run((context, tool: string | undefined, input: string, facts: object) =>
        tool ? tryOne(context, tool, input, facts) : test(context),
      ),
    )
}

async function check(context: Context): Promise<void> {
  const config = await context.loadConfig()
  const findings = (await import('#config')).checkRules(config)
  const errors = findings.filter(({ level }) => level === 'error').length
  if (errors > 0) process.exitCode = 1
  context.show({ ok: errors === 0, rules: config.rules.length, findings }, () => {
    const verdict = `${count(config.rules.length, 'rule')}: ${count(errors, 'error')}, ${count(findings.length - errors, 'warning')}.`
    return [...findings.map(({ level, code, message }) => `${level} (${code}): ${message}`), verdict].join('\n')
  })
}

async function suggest(context: Context, filter: { agent?: string; since?: string }): Promise<void> {
  const suggestion = new Suggestion()
  await context.withGate(async (gate) => {
    for (let cursor: string | null | undefined; cursor !== null;) {
      const page: Page<Action> = await gate.call('list', { ...filter, cursor, limit: limits.pageSize })
      for (const action of page.items) suggestion.add(action)
      cursor = page.nextCursor
    }
  })
  if (suggestion.calls === 0)
    throw new HoldpointError(
      'not_found',
      'Nothing has been observed. Set `observe: true` on an agent, and let it work.',
    )
  context.show({ calls: suggestion.calls, source: suggestion.toSource() }, ({ source }) => source)
}

/** The schema and the rules, as the gate runs them. The authorizer is not asked. */
async function evaluate(config: Config, example: Example): Promise<Result> {
  const { evaluateRules, normaliseInput, valueOf } = await import('#config')
  const {
    tool,
    user = 'someone',
    tenant,
    resource,
    agent = Object.keys(config.settings.agents)[0] ?? 'agent',
  } = example
  try {
    const input = valueOf(await normaliseInput(config, tool, example.input))
    let failure: string | undefined
    const onFailure = (summary: string, cause: unknown): void =>
      void (failure = cause instanceof HoldpointError ? summary : `${summary}: ${messageOf(cause)}`)
    const { policy } = await evaluateRules(config, { tool, input, user, tenant, resource, agent }, onFailure)
    return {
      effect: policy.effect,
      rule: policy.rule,
      reason: failure ?? policy.reason,
      failed: failure === undefined ? undefined : true,
    }
  } catch (error) {
    if (error instanceof HoldpointError) return { effect: 'invalid', reason: error.message }
    throw error
  }
}

function describe({ effect, rule, reason }: Result): string {
  return `${effect}${rule ? ` by rule ${rule}` : ''}${reason ? `: ${reason}` : ''}`
}

async function tryOne(context: Context, tool: string, json: string, facts: object): Promise<void> {
  const input = (await import('#schemas')).parseJson(Buffer.from(json))
  context.show(await evaluate(await context.loadConfig(), { ...facts, tool, input }), describe)
}

async function test(context: Context): Promise<void> {
  const config = await context.loadConfig()
  const { tests } = config.settings.policy
  if (tests.length === 0) {
    throw new HoldpointError(
      'usage',
      'The configuration has no policy.tests. Add some, or try one call: `holdpoint policy test TOOL INPUT`.',
    )
  }
  const results: (Result & { name: string; expect: string; ok: boolean })[] = []
  for (const { expect, ...example } of tests) {
    const result = await evaluate(config, example)
    const name = example.name ?? `${example.tool} ${clip(JSON.stringify(example.input) ?? '', 60)}`
    results.push({ name, expect, ...result, ok: result.effect === expect && !result.failed })
  }
  const failed = results.filter(({ ok }) => !ok).length
  if (failed > 0) process.exitCode = 1
  context.show({ ok: failed === 0, results }, () => {
    const rows = results.map((result) => [
      result.ok ? 'ok' : 'FAIL',
      result.name,
      `${result.ok ? '' : `expected ${result.expect}, got `}${describe(result)}`,
    ])
    return `${table(rows)}\n${results.length - failed} passed, ${failed} failed`
  })
}
