import { errorWithIssues, type ErrorCode, type HoldpointError } from './errors.js'
import { limits } from './limits.js'

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json }

type Path = readonly PropertyKey[]

export function formatPath(path: Path): string {
  const steps = path.map((step) => {
    if (typeof step === 'number') return `[${step}]`
    return /^[A-Za-z_$][\w$]*$/.test(String(step)) ? `.${String(step)}` : `[${JSON.stringify(String(step))}]`
  })
  return steps.join('').replace(/^\./, '')
}

/** What is wrong with a number, if JSON cannot carry it to every reader unchanged. */
export function numberFault(value: number): string | undefined {
  if (!Number.isFinite(value)) return 'is not a finite number'
  return Math.abs(value) > Number.MAX_SAFE_INTEGER ? 'is an integer past 2^53; send it as a string' : undefined
}

export function jsonFault(code: ErrorCode, path: Path, message: string): HoldpointError {
  const lead = code === 'invalid_input' ? 'JSON cannot carry this value faithfully' : 'The value is past a limit'
  return errorWithIssues(code, lead, [{ path: formatPath(path), message }])
}

/**
 * Throws unless `JSON.stringify` keeps all of `value`. A Date counts as its ISO string, and a property that is
 * `undefined` as absent.
 */
export function assertFaithful(value: unknown, name: string, limitBytes: number = limits.inputBytes): void {
  const path: PropertyKey[] = [name]
  const ancestors: object[] = []
  // Shared references can make a small value enormous once written out; each value takes at least one byte.
  let room = limitBytes

  function refuse(message: string): never {
    throw jsonFault('invalid_input', path, message)
  }

  function visitChild(key: PropertyKey, child: unknown): void {
    path.push(key)
    visit(child)
    path.pop()
  }

  function visitObject(node: object): void {
    if (ancestors.includes(node)) refuse('contains itself')
    if (ancestors.push(node) > limits.inputDepth) {
      throw jsonFault('input_too_deep', path.slice(0, 8), `is nested deeper than ${limits.inputDepth} levels`)
    }
    if (Array.isArray(node)) {
      for (let index = 0; index < node.length; index++) visitChild(index, node[index])
    } else if (isPlain(node)) {
      for (const key of Object.keys(node)) {
        if (!key.isWellFormed()) refuse('has a key with a lone surrogate')
        if (node[key] !== undefined) visitChild(key, node[key])
      }
    } else if (Object.prototype.toString.call(node) !== '[object Date]') {
      refuse(`is a ${node.constructor?.name ?? 'class instance'}, not a plain object`)
    } else if (Number.isNaN((node as Date).getTime())) refuse('is an invalid Date')
    ancestors.pop()
  }

  function visit(node: unknown): void {
    room -= typeof node === 'string' ? node.length + 1 : 1
    if (room < 0) throw tooLarge(name, limitBytes)
    if (node === null || typeof node === 'boolean') return
    if (typeof node === 'object') return visitObject(node)
    if (typeof node === 'string') return node.isWellFormed() ? undefined : refuse('has a lone surrogate')
    const fault = typeof node === 'number' ? numberFault(node) : `is ${node === undefined ? '' : 'a '}${typeof node}`
    if (fault) refuse(fault)
  }

  visit(value)
}

export function tooLarge(name: string, limitBytes: number): HoldpointError {
  return jsonFault('input_too_large', [name], `is larger than ${limitBytes / 1024} KB as JSON`)
}

/** Compares by the length of the prototype chain, since a test runner's sandbox has its own `Object`. */
function isPlain(node: object): node is Record<string, unknown> {
  const prototype: unknown = Object.getPrototypeOf(node)
  return prototype === null || Object.getPrototypeOf(prototype) === null
}
