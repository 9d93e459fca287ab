import type { StepDefinition } from '#protocol'

type Refuse = (path: (string | number)[], message: string) => void

/**
 * The order as written, except that a step waits for those it needs. Each step also needs every approval above it,
 * so no `needs` can carry a step in front of the approval that guards it.
 */
export function inOrder(steps: StepDefinition[], refuse: Refuse): StepDefinition[] {
  const names = steps.map(({ name }) => name)
  const needs = steps.map(({ name, needs = [] }, index) => {
    if (names.indexOf(name) < index) refuse([index, 'name'], `an earlier step is also named "${name}"`)
    needs.forEach((need, at) => names.includes(need) || refuse([index, 'needs', at], `no step is named "${need}"`))
    const approvals = steps.slice(0, index).flatMap(({ approval }, above) => (approval ? above : []))
    return [...needs.map((need) => names.indexOf(need)).filter((need) => need >= 0), ...approvals]
  })

  const done = new Set<number>()
  while (done.size < steps.length) {
    const ready = needs.findIndex((own, index) => !done.has(index) && own.every((need) => done.has(need)))
    if (ready < 0) {
      const cycle = cycleAmong(needs, done)
      const path = [...cycle, cycle[0]!].map((index) => names[index]).join(' needs ')
      const hint = cycle.some((index) => steps[index]!.approval) ? ' (a step needs every approval above it)' : ''
      refuse([Math.min(...cycle), 'needs'], `there is a cycle: ${path}${hint}`)
      break
    }
    done.add(ready)
  }
  return [...done].map((index) => steps[index]!)
}

/** Every step that is left needs another that is left, so following them must come round. */
function cycleAmong(needs: number[][], done: Set<number>): number[] {
  const path: number[] = []
  let at = needs.findIndex((_, index) => !done.has(index))
  for (; !path.includes(at); at = needs[at]!.find((need) => !done.has(need))!) path.push(at)
  return path.slice(path.indexOf(at))
}
