import { hash } from 'node:crypto'

/** The log holds only this hash, since whoever has the attempt id can hear "go" again and report the outcome. */
export function attemptOf(attemptId: string): string {
  return hash('sha256', attemptId).slice(0, 24)
}
