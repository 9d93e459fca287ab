import { formatPath, type Issue } from '#protocol'
import type { Settings } from './schema.js'

/** The faults that no single field shows. */
export function crossCheck(settings: Settings): Issue[] {
  const agents = Object.keys(settings.agents).map((name) => ({ owner: name, name, path: ['agents', name] }))
  const people = Object.entries(settings.approvers).flatMap(([name, { email }]) => [
    { owner: name, name, path: ['approvers', name] },
    ...(email ? [{ owner: name, name: email, path: ['approvers', name, 'email'] }] : []),
  ])
  return [...lookAlikes(agents), ...lookAlikes(people), ...groupClashes(settings), ...unmeetableTerms(settings)]
}

/** Two entries for one person would let them meet a quorum alone; two agents would share a folder on some disks. */
function lookAlikes(entries: { owner: string; name: string; path: string[] }[]): Issue[] {
  const owners = new Map<string, string>()
  return entries.flatMap(({ owner, name, path }) => {
    const first = owners.get(name.toLowerCase()) ?? owner
    owners.set(name.toLowerCase(), first)
    return first === owner
      ? []
      : { path: formatPath(path), message: `already names "${first}" (letter case does not count)` }
  })
}

function groupClashes({ approvers }: Settings): Issue[] {
  return Object.entries(approvers).flatMap(([name, { groups }]) =>
    groups
      .filter((group) => Object.hasOwn(approvers, group))
      .map((group) => ({
        path: formatPath(['approvers', name, 'groups']),
        message: `"${group}" is also an approver's name`,
      })),
  )
}

function unmeetableTerms({ approvers, policy }: Settings): Issue[] {
  const members = new Map<string, string[]>([['requester', ['requester']]])
  for (const [name, { groups }] of Object.entries(approvers)) {
    for (const badge of [name, ...groups]) (members.get(badge) ?? members.set(badge, []).get(badge)!).push(name)
  }
  const everyone = Object.keys(approvers)
  const issues = policy.rules.flatMap((rule, index): Issue[] => {
    if (rule.effect !== 'ask') return []
    const path = `policy.rules[${index}]`
    const unknown = rule.approvers?.filter((name) => !members.has(name)) ?? []
    if (unknown.length > 0) {
      return unknown.map((name) => ({ path: `${path}.approvers`, message: `"${name}" is no approver or group` }))
    }
    const count = rule.approvers ? new Set(rule.approvers.flatMap((name) => members.get(name)!)).size : everyone.length
    const quorum = rule.quorum ?? 1
    return count >= quorum ? [] : [{ path, message: `needs ${quorum} to approve, but has ${count} possible approvers` }]
  })
  if (policy.fallback !== 'ask' || everyone.length > 0) return issues
  return [...issues, { path: 'policy.fallback', message: 'is "ask", but there are no approvers' }]
}
