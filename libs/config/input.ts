import { hash } from 'node:crypto'
import { stringify as canonicalize } from 'safe-stable-stringify'
import { assertFaithful, errorWithIssues, HoldpointError, jsonFault, limits, tooLarge, type Json } from '#protocol'
import { failureOf, withinTime } from '#rules'
import { issuesOf } from '#schemas'
import type { Config } from './config.js'

export interface HashedInput {
  /** The JSON text. Whoever needs the value parses this, so a rule that changes its argument changes nothing else. */
  json: string
  hash: string
}

export interface NormalInput extends HashedInput {
  /** Set when the schema changed the input. */
  suppliedHash?: string
}

export function hashInput(value: unknown, name = 'input', limitBytes: number = limits.inputBytes): HashedInput {
  assertFaithful(value, name)
  const json = JSON.stringify(value)
  if (Buffer.byteLength(json) > limitBytes) throw tooLarge(name, limitBytes)
  return { json, hash: hashOf(value as Json) }
}

/** For a value that is already known to be faithful JSON, of which sorting the keys gives the form of RFC 8785. */
export function hashOf(value: Json): string {
  return hash('sha256', canonicalize(value))
}

/** A long key over many values is small as JSON, and gigabytes once each value is shown with its path. */
function assertReadable(input: unknown): void {
  if (pathsLength(input, 0) <= limits.inputPathsLength) return
  const message = 'has too many values under keys that are too long: it could not be laid out for an approver'
  throw jsonFault('input_too_large', ['input'], message)
}

function pathsLength(value: unknown, ownLength: number): number {
  if (typeof value !== 'object' || value === null) return ownLength
  let total = ownLength
  if (Array.isArray(value)) for (const item of value) total += pathsLength(item, ownLength + 3)
  else
    for (const key in value) total += pathsLength((value as Record<string, unknown>)[key], ownLength + key.length + 1)
  return total
}

/** Runs the tool's schema. Policy, reviewer, hash and tool all get what comes out. */
export async function normaliseInput(config: Config, tool: string, input: unknown): Promise<NormalInput> {
  const supplied = hashInput(input)
  assertReadable(input)
  const schema = config.tool(tool).input
  if (!schema) return supplied

  let result
  try {
    result = await withinTime(schema['~standard'].validate(input), config.settings.policyTimeoutMs)
  } catch (cause) {
    throw new HoldpointError('invalid_input', `The schema of ${tool} ${failureOf(cause)} on this input`)
  }
  if (result.issues) {
    throw errorWithIssues('invalid_input', `The input of ${tool} is invalid`, issuesOf(result.issues, ['input']))
  }
  assertFaithful(result.value, 'input')
  if (JSON.stringify(result.value) === supplied.json) return supplied
  const normal = hashInput(result.value)
  assertReadable(result.value)
  return normal.hash === supplied.hash ? normal : { suppliedHash: supplied.hash, ...normal }
}

export function valueOf({ json }: HashedInput): Json {
  return JSON.parse(json) as Json
}
