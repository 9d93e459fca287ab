import {
  whyNotReady,
  type Action,
  type ActionFilter,
  type ActionRequest,
  type AnswerOf,
  type Execution,
  type Json,
  type Outcome,
  type Page,
  type Prepared,
  type PrepareRequest,
  type Receipt,
  type RestoreOptions,
  type RequestOf,
  type Verification,
  type VoteRequest,
} from '#protocol'
import type { AsJson, Received, Supplied, Untyped } from '#rules'
import { withUpload } from './checkpoints.js'
import { callThrough, delegateOf, type Delegate, type DelegatePolicy } from './delegation.js'
import { assertExecutor, execute, perform, type Executor } from './execute.js'
import { guard, type Guarded, type GuardOptions } from './guard.js'
import { handler, type Handler, type HandlerOptions } from './handler.js'
import { hostedResult, runHosted } from './hosted.js'
import type { Session } from './session.js'
import type { PlainTools } from './tools.js'
import { serve, type ServeOptions, type Worker } from './worker.js'

type ToolName<Schemas> = (keyof Schemas & string) | (string & {})

/** A connection to the gate, for any role. It holds nothing about any action. */
export class Gate<Schemas = unknown> {
  constructor(
    private readonly session: Session,
    private readonly delegates: Delegate[] = [],
  ) {}

  /** Plans the action and, if it may, runs it. Otherwise it throws, and nothing has run. */
  async run<Tool extends ToolName<Schemas>, Given, Result>(
    request: ActionRequest<Tool, Supplied<Schemas, Tool, Given>>,
    executor: Executor<Received<Schemas, Tool, Given>, Result>,
  ): Promise<Result> {
    assertExecutor(executor)
    const prepared = await this.#prepare(request, crypto.randomUUID())
    if ('execution' in prepared) return perform(this.session, prepared.execution as Execution<never>, executor)
    const { actionId } = prepared
    if (prepared.status === 'pending_approval') {
      if (!request.waitMs) throw whyNotReady(prepared)
      await this.waitForDecision(actionId, { timeoutMs: request.waitMs })
    } else if (prepared.status !== 'ready' && !prepared.hosted) throw whyNotReady(prepared)
    return execute(this.session, { actionId, input: request.input }, executor, {
      onProgress: request.checkpoint?.onProgress,
    })
  }

  /** `run`, for a tool that the gate hosts. It gives the tool's result. */
  async runHosted<Tool extends ToolName<Schemas>>(
    request: ActionRequest<Tool, Supplied<Schemas, Tool, unknown>>,
  ): Promise<Json> {
    return runHosted(this.session, await this.prepareAction(request), request)
  }

  /** Waits for a hosted action to end, approval and all, and gives its result. Otherwise it throws, as `run` would. */
  waitForResult(actionId: string, { timeoutMs }: { timeoutMs?: number } = {}): Promise<Json> {
    return hostedResult(this.session, actionId, timeoutMs)
  }

  /** Receives the agent's callback, and continues each action that has been approved. */
  handler(tools: PlainTools, options: HandlerOptions = {}): Handler {
    return handler(this.session, tools, options)
  }

  /** Continues the agent's approved actions for as long as it runs, sharing them with any other workers. */
  serve(tools: PlainTools, options: ServeOptions = {}): Worker {
    return serve(this.session, tools, options)
  }

  /** The same connection for a sub-agent, whose requests must pass its own policy as well. */
  delegate(name: string, options: { policy?: DelegatePolicy<Schemas> } = {}): Gate<Schemas> {
    return new Gate(this.session, [...this.delegates, delegateOf(name, options)])
  }

  /** Puts plain functions behind the gate, each under its key's name. */
  guard<Tools extends PlainTools>(tools: Tools, shared: Omit<GuardOptions, 'idempotencyKey'>): Guarded<Tools> {
    return guard(this as Gate, tools, shared)
  }

  prepareAction<Tool extends ToolName<Schemas>>(
    request: ActionRequest<Tool, Supplied<Schemas, Tool, unknown>>,
  ): Promise<Prepared> {
    return this.#prepare(request)
  }

  /** What policy would decide. It records nothing and asks nobody. */
  check<Tool extends ToolName<Schemas>>(
    request: ActionRequest<Tool, Supplied<Schemas, Tool, unknown>>,
  ): Promise<AnswerOf<'check'>> {
    return callThrough(
      this.session,
      this.delegates,
      'check',
      request?.checkpoint ? { ...request, checkpoint: undefined } : request,
    )
  }

  resolveActionApproval(actionId: string, vote: VoteRequest): Promise<Action> {
    return this.session.call('approval', Object.assign({}, vote, { actionId }))
  }

  /** Ends the standing approval that was given on this action, also for what it has let through that has not started. */
  revokeStandingApproval(actionId: string): Promise<Action> {
    return this.session.call('revoke', { actionId })
  }

  /** Issues a capability and voids the one before. It runs nothing. */
  resumeAction(actionId: string): Promise<Prepared> {
    return this.session.call('resume', { actionId })
  }

  /** With `undefined` for the input, the tool gets the review copy. */
  executeCapability<Input, Result>(
    capability: string,
    input: Input,
    executor: Executor<[Input] extends [undefined] ? Untyped : AsJson<Input>, Result>,
    options: RestoreOptions = {},
  ): Promise<Result> {
    return execute(this.session, { capability: capability ?? '', input }, executor, options)
  }

  /** Resumes and executes in one trip, on the reviewed input. Supply `input` where no review copy is kept. */
  continueAction<Input = Untyped, Result = unknown>(
    actionId: string,
    executor: Executor<Input, Result>,
    { input, ...options }: { input?: unknown } & RestoreOptions = {},
  ): Promise<Result> {
    return execute(this.session, { actionId, input }, executor, options)
  }

  getAction(actionId: string): Promise<Action> {
    return this.session.call('get', { actionId })
  }

  /** Newest first. */
  listActions(filter: ActionFilter = {}): Promise<Page<Action>> {
    return this.session.call('list', filter)
  }

  /** Gives the action once it is no longer pending, or as it stands when the time is up. It outlasts a restart of the gate. */
  waitForDecision(actionId: string, { timeoutMs = Infinity }: { timeoutMs?: number } = {}): Promise<Action> {
    return this.session.waitFor('get', actionId, ({ status }) => status !== 'pending_approval', timeoutMs)
  }

  /** Ends an action that has not started. The answer's status says whether it was in time. */
  cancelAction(actionId: string, { reason }: { reason?: string } = {}): Promise<Action> {
    return this.session.call('cancel', { actionId, reason })
  }

  /** Records what really became of an `unknown` action. For operators. */
  settleAction(actionId: string, outcome: { status: Outcome; reason?: string }): Promise<Action> {
    return this.session.call('settle', { ...outcome, actionId })
  }

  /** Stores a user's refresh token for a connection, in place of any other. For operators. */
  putGrant(grant: RequestOf<'putGrant'>): Promise<AnswerOf<'putGrant'>> {
    return this.session.call('putGrant', grant)
  }

  /** Forgets it, and the access tokens that came from it. For operators. */
  removeGrant(owner: RequestOf<'removeGrant'>): Promise<AnswerOf<'removeGrant'>> {
    return this.session.call('removeGrant', owner)
  }

  receipts(filter: { actionId: string }): Promise<{ items: Receipt[] }> {
    return this.session.call('receipts', filter)
  }

  /** Has the gate check every link and signature in its log. To trust nothing of the gate, verify an export instead. */
  async verifyDurableReceipts(): Promise<Verification> {
    for (let cursor: string | undefined; ;) {
      const page = await this.session.call('verify', { cursor })
      if (page.result) return page.result
      cursor = page.cursor
    }
  }

  close(): Promise<void> {
    return this.session.close()
  }

  #prepare(request: ActionRequest, attemptId?: string): Promise<AnswerOf<'prepare'>> {
    const send = (whole: PrepareRequest): Promise<AnswerOf<'prepare'>> =>
      callThrough(this.session, this.delegates, 'prepare', whole)
    if (request?.checkpoint !== undefined) return withUpload(this.session, request).then(send)
    return send(request && typeof request === 'object' ? Object.assign({}, request, { attemptId }) : request)
  }
}
