import { formatPath, type Issue } from '#protocol'
import { metersOf } from './meters.js'
import type { Settings } from './schema.js'

const HOSTED_KEYS = ['timeoutMs', 'concurrency', 'idempotent'] as const
const LIMIT_KEYS = ['per', 'windowMs', 'meter', 'approvers', 'quorum', 'notify', 'remindAfterMs', 'escalate'] as const

const issue = (path: PropertyKey[], message: string): Issue => ({ path: formatPath(path), message })

/** The faults in how tools and limits are set up that no single field shows. */
export function checkUse(settings: Settings): Issue[] {
  return [...checkTools(settings), ...checkLimits(settings)]
}

function checkTools({ tools, connections }: Settings): Issue[] {
  return Object.entries(tools).flatMap(([name, tool]) => {
    const faults: [key: string, isAtFault: unknown, message: string][] = [
      [
        'connection',
        tool.connection !== undefined && !Object.hasOwn(connections, tool.connection),
        'is not among `connections`',
      ],
      ['scopes', tool.scopes && tool.connection === undefined, 'need a `connection`'],
      [
        'reviewCopy',
        tool.execute && tool.reviewCopy === false,
        'cannot be off for a hosted tool, which runs on the copy',
      ],
      ...HOSTED_KEYS.map((key): [string, unknown, string] => [
        key,
        !tool.execute && tool[key] !== undefined,
        'is only for a tool with `execute`',
      ]),
    ]
    return faults.filter(([, isAtFault]) => isAtFault).map(([key, , message]) => issue(['tools', name, key], message))
  })
}

function checkLimits({ policy }: Settings): Issue[] {
  const unnamed = new Map<string, number>()
  return policy.rules.flatMap((rule, index) => {
    if (rule.effect !== 'allow') return []
    const path = ['policy', 'rules', index]
    const meters = metersOf(rule)
    // `allow(tool, { approvers })` reads like an ask, and would let everything through.
    if (meters.length === 0)
      return LIMIT_KEYS.filter((key) => rule[key] !== undefined).map((key) =>
        issue(path, `has ${key}, which an allow takes only with maxCalls or a budget`),
      )
    return (rule.meter === undefined ? meters : []).flatMap(({ name }) => {
      const first = unnamed.get(name) ?? index
      unnamed.set(name, first)
      return first === index
        ? []
        : issue(path, `would count together with rules[${first}]; give each a \`meter\` name, or both the same one`)
    })
  })
}
