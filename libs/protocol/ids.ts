import { clip, errorFrom, HoldpointError } from './errors.js'

const ACTION_ID = /^act_([a-z][a-z0-9-]{0,31})_[0-9a-f]{24}$/

export function actionIdOf(stream: string, name: string): string {
  return `act_${stream}_${name}`
}

export function indexKeyOf(stream: string, name: string): string {
  return `key_${stream}_${name}`
}

export function isActionId(text: string): boolean {
  return ACTION_ID.test(text)
}

/** The receipt stream that an action id names. */
export function streamOf(actionId: string): string {
  const stream = ACTION_ID.exec(actionId)?.[1]
  if (stream === undefined) throw noSuchAction(actionId)
  return stream
}

export function noSuchAction(actionId: string): HoldpointError {
  return new HoldpointError('not_found', `There is no action ${clip(actionId, 80)}`)
}

/** The action that a capability claims to be for. Only the ledger can say whether it is genuine. */
export function actionOfCapability(capability: string): string {
  const actionId = capability.split('.')[1] ?? ''
  if (ACTION_ID.test(actionId)) return actionId
  throw invalidCapability()
}

export function invalidCapability(why = 'is not one that the gate gave this agent'): HoldpointError {
  return errorFrom({ code: 'capability_invalid', message: `The capability ${why}` })
}
