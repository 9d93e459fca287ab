import canonicalize from 'canonicalize'
import type { Gate, Running } from '#client'
import { HoldpointError, messageOf, whyNotReady } from '#protocol'
import type { Untyped } from '#rules'
import { callKey } from './call-key.js'
import { gatedCall, type KeyedRequest } from './gated-call.js'
import { isRefusal, notRun, type CallOutcome, type NotRun } from './outcomes.js'

export interface ToolCall {
  /** The framework's name for the tool. */
  tool: string
  input: Untyped
  callId: string
  /** The data that the application gave this run, in the framework's own way. */
  context: Untyped
}

/** A value, or a function that gives the same one each time that it sees the same call. */
export type Resolver<Value> = Value | ((call: ToolCall) => Value | Promise<Value>)

export interface GuardToolsOptions {
  user: Resolver<string>
  tenant?: Resolver<string | undefined>
  resource?: Resolver<string | undefined>
  /** Keeps apart one user's identical calls in different conversations, where a model's call ids repeat. */
  conversation?: Resolver<string | undefined>
  /** Shortens each action's life. */
  expiresInMs?: number
  /** The gate's name for a tool, where it differs. Most models refuse a name with a dot. */
  names?: Record<string, string>
  /** Hears, at least once, of each call that waits for people, before the framework pauses. */
  onPending?: (pending: ToolCall & { actionId: string }) => unknown
}

/** What the framework knows of a call. `thread` stands in for a `conversation` that is not given. */
export type FrameworkCall = Omit<ToolCall, 'callId'> & { callId: string | undefined; thread?: string }

/** A framework may drop a call between its two steps. Forgetting one only costs a trip. */
const MAX_REMEMBERED = 1000

export function cannotGuard(tool: string, why: string): HoldpointError {
  return new HoldpointError('usage', `The tool ${tool} cannot be guarded: ${why}`)
}

/** What the adapters share: from a framework's tool call to its action, and from there to an outcome. */
export class ToolGuard {
  /** By key, what `mustWait` has just heard: the action that may run, or why none will. */
  private readonly heard = new Map<string, string | NotRun>()

  constructor(
    private readonly gate: Gate,
    private readonly options: GuardToolsOptions,
  ) {
    if (typeof gate?.run !== 'function') throw new HoldpointError('usage', 'guardTools takes a connected gate first')
    if (!options?.user)
      throw new HoldpointError('usage', 'guardTools needs a user: a name, or a function that gives one')
  }

  /** For frameworks that ask whether to pause before they call a tool. Every other answer is left for `run` to give. */
  async mustWait(call: FrameworkCall): Promise<boolean> {
    const request = await this.requestOf(call).catch(asOutcome)
    if ('status' in request) return false
    const answer = await this.prepare(request).catch(asOutcome)
    this.heard.delete(request.idempotencyKey)
    if (typeof answer !== 'string' && answer.status === 'pending') return this.announce(call, answer).then(() => true)
    if (this.heard.size >= MAX_REMEMBERED) this.heard.delete(this.heard.keys().next().value!)
    this.heard.set(request.idempotencyKey, answer)
    return false
  }

  /** Whatever the framework believes about approval, the tool runs only if the gate says so now. */
  async run<Result>(
    call: FrameworkCall,
    tool: (input: Untyped, execution: Running<Untyped>) => Result | Promise<Result>,
  ): Promise<CallOutcome<Result>> {
    const request = await this.requestOf(call).catch(asOutcome)
    if ('status' in request) return request
    const heard = this.heard.get(request.idempotencyKey)
    this.heard.delete(request.idempotencyKey)
    if (typeof heard === 'object') return heard
    const executor = (execution: Running<Untyped>): Result | Promise<Result> => {
      // The framework's own value keeps what its schema made, such as a Date.
      const isSame = canonicalize(execution.input) === canonicalize(call.input)
      return tool(isSame ? call.input : execution.input, execution)
    }
    const outcome = await gatedCall(this.gate, request, executor, heard)
    if (outcome.status === 'pending') await this.announce(call, outcome)
    return outcome
  }

  private async prepare(request: KeyedRequest): Promise<string> {
    const prepared = await this.gate.prepareAction(request)
    if (prepared.status === 'ready' || ('hosted' in prepared && prepared.hosted)) return prepared.actionId
    throw whyNotReady(prepared)
  }

  private async announce(call: FrameworkCall, { actionId }: NotRun): Promise<void> {
    await this.options.onPending?.({ ...(call as ToolCall), actionId: actionId! })
  }

  private async requestOf(call: FrameworkCall): Promise<KeyedRequest> {
    const { callId } = call
    if (!callId) throw new TypeError(`The guarded tool ${call.tool} needs a tool call's id, and was called without one`)
    const { names = {}, ...options } = this.options
    const resolve = async <Value>(resolver: Resolver<Value>): Promise<Value> =>
      typeof resolver === 'function' ? await (resolver as (call: FrameworkCall) => Promise<Value>)(call) : resolver
    const request = {
      tool: Object.hasOwn(names, call.tool) ? names[call.tool]! : call.tool,
      input: call.input as unknown,
      user: await resolve(options.user),
      tenant: await resolve(options.tenant),
      resource: await resolve(options.resource).catch((error: unknown) => {
        throw new HoldpointError('invalid_input', `They name no resource: ${messageOf(error)}`)
      }),
    }
    // Some models number their calls from 0 in every turn, so the id alone would join calls that are not the same.
    const conversation = (await resolve(options.conversation)) ?? call.thread
    const idempotencyKey = await callKey({ ...request, conversation, callId })
    return { ...request, idempotencyKey, expiresInMs: options.expiresInMs }
  }
}

function asOutcome(error: unknown): NotRun {
  if (isRefusal(error)) return notRun(error)
  throw error
}
