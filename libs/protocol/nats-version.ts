import { HoldpointError } from './errors.js'

export const MINIMUM_NATS = '2.10.23'

/** The error for a nats-server that is too old, or nothing. `place` is its path or its address. */
export function natsTooOld(version: string, place: string): HoldpointError | undefined {
  const [release, prerelease] = version.split('-')
  const order = release!.localeCompare(MINIMUM_NATS, 'en', { numeric: true })
  if (order > 0 || (order === 0 && !prerelease)) return undefined
  const message =
    `nats-server ${version} at ${place} is too old: Holdpoint needs ${MINIMUM_NATS} or later, ` +
    'because older servers cannot fsync a message before they acknowledge it.'
  return new HoldpointError('nats_too_old', message)
}
