import { existsSync, readdirSync, readFileSync } from 'node:fs'

/** Gives whether there was such a process. */
export function signal(pid: number, name: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, name)
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM'
  }
}

/** On Linux: the processes in the step's session, whatever their group, and those descended from them. */
function familyOf(leader: number): number[] {
  if (!existsSync('/proc/self/stat')) return []
  const all = readdirSync('/proc').flatMap((name) => {
    if (!/^\d+$/.test(name)) return []
    try {
      const stat = readFileSync(`/proc/${name}/stat`, 'utf8')
      // The command's name comes before these, in brackets, and may hold anything.
      const [state, parent, , session] = stat.slice(stat.lastIndexOf(')') + 2).split(' ')
      return state === 'Z' ? [] : { pid: Number(name), parent: Number(parent), session: Number(session) }
    } catch {
      return []
    }
  })
  const family = new Set(all.filter(({ session }) => session === leader).map(({ pid }) => pid))
  for (const member of family) for (const { pid, parent } of all) if (parent === member) family.add(pid)
  return [...family]
}

/** A step's shell leads a session and a group of its own. `known` are processes that were seen to be the step's. */
export function signalStep(leader: number, name: NodeJS.Signals, known: number[] = []): number[] {
  const family = familyOf(leader)
  for (const pid of new Set([-leader, ...family, ...known])) signal(pid, name)
  return family
}
