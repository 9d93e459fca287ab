import { InputChangedError, type ActionRequest } from '#protocol'
import type { Untyped } from '#rules'
import { assertExecutor, type Executor, type Running } from './execute.js'
import type { PlainTools } from './tools.js'

export type GuardOptions = Omit<ActionRequest, 'tool' | 'input' | 'delegation'>

/** Only these are taken from a call: a framework may pass its own second argument, and that must not become a request. */
const CALL_OPTIONS = [
  'user',
  'tenant',
  'resource',
  'connection',
  'scopes',
  'expiresInMs',
  'idempotencyKey',
  'supersedeKey',
  'context',
  'checkpoint',
  'waitMs',
] as const

/** Each tool takes its input as before, and then any options for that one call. */
export type Guarded<Tools extends PlainTools> = {
  [Name in keyof Tools]: (
    ...call: Parameters<Tools[Name]> extends []
      ? [input?: object, options?: Partial<GuardOptions>]
      : [input: Parameters<Tools[Name]>[0], options?: Partial<GuardOptions>]
  ) => Promise<Awaited<ReturnType<Tools[Name]>>>
}

interface Runner {
  run(request: ActionRequest, executor: Executor<Untyped, unknown>): Promise<unknown>
  continueAction(actionId: string, executor: Executor<Untyped, unknown>): Promise<unknown>
}

export function guard<Tools extends PlainTools>(gate: Runner, tools: Tools, shared: GuardOptions): Guarded<Tools> {
  for (const call of Object.values(tools)) assertExecutor(call)
  const guarded = Object.entries(tools).map(([tool, call]) => [
    tool,
    (input: unknown = {}, options?: Partial<GuardOptions>) => {
      const given = CALL_OPTIONS.filter((name) => options?.[name] !== undefined).map((name) => [name, options![name]])
      const request = { ...shared, ...(Object.fromEntries(given) as object), tool, input }
      let hasRun = false
      const executor = (execution: Running<Untyped>): unknown => ((hasRun = true), call(execution.input, execution))
      return gate.run(request, executor).catch((error: unknown) => {
        // A guarded tool can only get its input from the gate, so it is safe to go on with an approver's edit.
        const isEdited = error instanceof InputChangedError && error.by !== undefined && !hasRun
        if (!isEdited) throw error
        return gate.continueAction(error.actionId!, executor)
      })
    },
  ])
  return Object.fromEntries(guarded) as Guarded<Tools>
}
