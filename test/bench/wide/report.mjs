import { printTable } from '../table.mjs'

/** Whole numbers from 100 up, and two or three digits below. */
export function figure(number) {
  return number.toLocaleString('en-US', number >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 })
}

export const ms = (number) => `${figure(number)} ms`
export const ratio = (number, baseline) => `${(number / baseline).toFixed(2)}×`

export function report(title, [head, ...rows]) {
  console.log(`### ${title}\n`)
  printTable(head, rows)
}

export async function timeMs(work) {
  const startedAt = performance.now()
  await work()
  return performance.now() - startedAt
}
