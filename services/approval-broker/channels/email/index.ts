import type { Channel, Diagnosis } from '../channel.js'

export function createChannel(): Channel {
  throw new Error('To be written')
}

export function diagnose(): Promise<Diagnosis[]> {
  throw new Error('To be written')
}
