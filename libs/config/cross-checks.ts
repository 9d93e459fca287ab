import { formatPath, type Issue } from '#protocol'
import type { AskingOptions, Notify } from '#rules'
import { metersOf } from './meters.js'
import { checkUse } from './use-checks.js'
import { contactFields, type People } from './people.js'
import { isAddress, routesFor } from './routes.js'
import type { Settings } from './schema.js'

const MAX_ROUTES = 200

/** The faults that no single field shows. */
export function crossCheck(settings: Settings, people: People): Issue[] {
  const agents = Object.keys(settings.agents).map((name) => ({ owner: name, name, path: ['agents', name] }))
  const aliases = Object.entries(settings.approvers).flatMap(([name, contact]) => [
    { owner: name, name, path: ['approvers', name] },
    ...contactFields.flatMap((field) =>
      contact[field] ? { owner: name, name: contact[field], path: ['approvers', name, field] } : [],
    ),
  ])
  const { rules, fallback } = settings.policy
  // Many rules ask the same people, and a check takes time by the number of approvers.
  const sound = new Set<string>()
  const checkOnce = (rule: AskingOptions, path: string): Issue[] => {
    const key = JSON.stringify([rule.approvers, rule.quorum, rule.notify, rule.escalate, rule.standing])
    const issues = sound.has(key) ? [] : checkAsk(settings, people, rule, path)
    if (issues.length === 0) sound.add(key)
    return issues
  }
  return [
    ...lookAlikes(agents),
    ...lookAlikes(aliases),
    ...groupClashes(settings),
    ...rules.flatMap((rule, index) => {
      const mayAsk = rule.effect === 'ask' || (rule.effect === 'allow' && metersOf(rule).length > 0)
      return mayAsk ? checkOnce(rule, `policy.rules[${index}]`) : []
    }),
    ...checkUse(settings),
    ...(fallback === 'ask' ? checkOnce({}, 'policy.fallback') : []),
  ]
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

function checkAsk(settings: Settings, people: People, rule: AskingOptions, path: string): Issue[] {
  const { approvers, escalate, quorum = 1 } = rule
  const isKnown = (name: string): boolean => name === 'requester' || people.membersOf(name) !== undefined
  // With a directory, a group may have members that only it knows.
  const unknown = (names: string[] = [], place: string): Issue[] =>
    names
      .filter((name) => !isKnown(name) && !settings.directory)
      .map((name) => ({ path: `${path}.${place}`, message: `"${name}" is no approver or group` }))
  const badRoutes = (notify: Notify[] = [], place: string): Issue[] =>
    notify.flatMap(({ via, to = [] }, index) => {
      const at = `${path}.${place}[${index}]`
      if (!settings.channels[via]) return { path: `${at}.via`, message: `channels.${via} is not configured` }
      const strangers = [to].flat().filter((name) => !isKnown(name) && !isAddress(via, name))
      return strangers.map((name) => ({
        path: `${at}.to`,
        message: `"${name}" is no approver, group or ${via} address`,
      }))
    })

  const issues = [
    ...unknown(approvers, 'approvers'),
    ...unknown(escalate?.approvers, 'escalate.approvers'),
    ...badRoutes(rule.notify, 'notify'),
    ...badRoutes(escalate?.notify, 'escalate.notify'),
  ]
  if (issues.length > 0) return issues

  const voters = new Set(approvers?.flatMap<unknown>((name) => people.membersOf(name) ?? name) ?? people.everyone)
  if (voters.size < quorum && !(approvers && settings.directory)) {
    return [{ path, message: `needs ${quorum} to approve, but has ${voters.size} possible approvers` }]
  }
  if (rule.standing && quorum > 1)
    return [{ path: `${path}.standing`, message: 'cannot go with a quorum: one person grants it' }]

  const tenants = new Set([undefined, ...people.everyone.flatMap(({ tenants = [] }) => tenants)])
  const isTooWide =
    people.everyone.length * 3 > MAX_ROUTES / 2 &&
    [...tenants].some((tenant) => routesFor(settings, people, rule, { user: '', tenant }).length > MAX_ROUTES)
  return isTooWide
    ? [{ path, message: `would send more than ${MAX_ROUTES} messages for each request; narrow it with notify` }]
    : []
}
