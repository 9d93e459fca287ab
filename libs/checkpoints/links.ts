/** More than any system follows. A longer chain is a loop, which leads nowhere. */
const MAX_HOPS = 64

/**
 * Whether following a symbolic link steps out of the workspace, given what every link in it says. It is followed as
 * the system would: with `here -> .`, the link `up -> here/..` leaves, although its text alone does not.
 */
export function leaves(path: string, links: ReadonlyMap<string, string>): boolean {
  const place: string[] = []
  const steps = path.split('/')
  for (let hops = 0; steps.length > 0 && hops <= MAX_HOPS;) {
    const step = steps.shift()!
    if (step === '' || step === '.') continue
    if (step === '..') {
      if (place.pop() === undefined) return true
      continue
    }
    const target = links.get([...place, step].join('/'))
    if (target === undefined) place.push(step)
    else if (target.startsWith('/')) return true
    else {
      steps.unshift(...target.split('/'))
      hops++
    }
  }
  return false
}
