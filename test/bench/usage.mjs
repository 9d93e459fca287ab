// What processes use, from Linux's /proc.
import { readFileSync } from 'node:fs'

const TICK_MS = 10

export const childrenOf = (pid) => readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? []

function usageOf(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ')
  const memory = readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8')
  const megabytes = (name) => Number(new RegExp(`^${name}: +(\\d+)`, 'm').exec(memory)[1]) / 1024
  return { cpuMs: (Number(fields[11]) + Number(fields[12])) * TICK_MS, rss: megabytes('Rss'), pss: megabytes('Pss') }
}

/** CPU time so far, and memory, of each part of a gate. PostgreSQL's processes share pages, which count once. */
export function usage(gate) {
  const parts = Object.entries(gate.parts()).map(([name, pid]) => {
    const family = (name === 'PostgreSQL' ? [pid, ...childrenOf(pid)] : [pid]).flatMap((member) => {
      try {
        return usageOf(member)
      } catch {
        // A backend has just ended.
        return []
      }
    })
    const sum = (field) => family.reduce((total, member) => total + member[field], 0)
    return [name, { cpuMs: sum('cpuMs'), megabytes: Math.round(sum(family.length > 1 ? 'pss' : 'rss')) }]
  })
  return Object.fromEntries(parts)
}

/** The CPU time that each part spends while `work` runs. */
export async function cpuMsDuring(gate, work) {
  const before = usage(gate)
  await work()
  return Object.fromEntries(Object.entries(usage(gate)).map(([name, { cpuMs }]) => [name, cpuMs - before[name].cpuMs]))
}
