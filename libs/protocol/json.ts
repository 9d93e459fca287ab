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
  new Walk(name, limitBytes).visit(value)
}

class Walk {
  private readonly path: PropertyKey[]
  private readonly ancestors: object[] = []
  /** Shared references can make a small value enormous once written out; each value takes at least one byte. */
  private room: number

  constructor(
    private readonly name: string,
    private readonly limitBytes: number,
  ) {
    this.path = [name]
    this.room = limitBytes
  }

  visit(node: unknown): void {
    this.room -= typeof node === 'string' ? node.length + 1 : 1
    if (this.room < 0) throw tooLarge(this.name, this.limitBytes)
    if (node === null || typeof node === 'boolean') return
    if (typeof node === 'object') return this.visitObject(node)
    if (typeof node === 'string') return node.isWellFormed() ? undefined : this.refuse('has a lone surrogate')
    const fault = typeof node === 'number' ? numberFault(node) : `is ${node === undefined ? '' : 'a '}${typeof node}`
    if (fault) this.refuse(fault)
  }

  private visitObject(node: object): void {
    const { ancestors } = this
    if (ancestors.includes(node)) this.refuse('contains itself')
    if (ancestors.push(node) > limits.inputDepth) {
      throw jsonFault('input_too_deep', this.path.slice(0, 8), `is nested deeper than ${limits.inputDepth} levels`)
    }
    if (Array.isArray(node)) {
      for (let index = 0; index < node.length; index++) this.visitChild(index, node[index])
    } else if (isPlain(node)) {
      for (const key of Object.keys(node)) {
        if (!key.isWellFormed()) this.refuse('has a key with a lone surrogate')
        if (node[key] !== undefined) this.visitChild(key, node[key])
      }
    } else if (Object.prototype.toString.call(node) !== '[object Date]') {
      this.refuse(`is a ${node.constructor?.name ?? 'class instance'}, not a plain object`)
    } else if (Number.isNaN((node as Date).getTime())) this.refuse('is an invalid Date')
    ancestors.pop()
  }

  private visitChild(key: PropertyKey, child: unknown): void {
    this.path.push(key)
    this.visit(child)
    this.path.pop()
  }

  private refuse(message: string): never {
    throw jsonFault('invalid_input', this.path, message)
  }
}

export function tooLarge(name: string, limitBytes: number): HoldpointError {
  return jsonFault('input_too_large', [name], `is larger than ${limitBytes / 1024} KB as JSON`)
}

/** Compares by the length of the prototype chain, since a test runner's sandbox has its own `Object`. */
function isPlain(node: object): node is Record<string, unknown> {
  const prototype: unknown = Object.getPrototypeOf(node)
  return prototype === null || Object.getPrototypeOf(prototype) === null
}
