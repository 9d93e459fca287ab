import { edited } from '#adapters'
import { connect, openSession, type Gate, type Running } from '#client'
import { HoldpointError, readText, type Outcome } from '#protocol'
import { REPEAT_ADVICE, Repeats } from '#repeats'
import { agentToken, gateUrl, type AgentOptions } from '../agent.js'
import type { Context } from '../context.js'
import { AttemptFile } from './attempts.js'
import { noteToolHasRun, type Verdict } from './verdict.js'

interface HookEvent {
  hook_event_name: string
  session_id: string
  cwd: string
  tool_name: string
  tool_use_id: string
  tool_input: object
}

/** The event after a tool holds its whole result. */
const MAX_EVENT_BYTES = 32 * 1024 * 1024
const TEXT_FIELDS = ['hook_event_name', 'session_id', 'cwd', 'tool_name', 'tool_use_id'] as const
const OUTCOMES = new Map<string, Outcome>([
  ['PostToolUse', 'succeeded'],
  ['PostToolUseFailure', 'failed'],
])

async function readEvent(): Promise<HookEvent> {
  const text = await readText(process.stdin, MAX_EVENT_BYTES)
  if (text === undefined) throw new HoldpointError('input_too_large', "The hook's input is larger than 32 MB")
  let event: Partial<HookEvent> | null
  try {
    event = JSON.parse(text) as typeof event
  } catch {
    throw new HoldpointError('malformed_json', "The hook's input is not JSON")
  }
  const input = event?.tool_input
  const isObject = typeof input === 'object' && input !== null && !Array.isArray(input)
  const missing = TEXT_FIELDS.find((field) => typeof event?.[field] !== 'string') ?? (isObject ? '' : 'tool_input')
  if (missing) throw new HoldpointError('invalid_request', `The hook's input has no valid ${missing}`)
  return event as HookEvent
}

/** Reads one event from standard input, and gives what to say to it, if anything. */
export async function answer(context: Context, options: AgentOptions): Promise<Verdict | undefined> {
  const event = await readEvent()
  const attempt = new AttemptFile(event.session_id, event.tool_use_id)
  const status = OUTCOMES.get(event.hook_event_name)
  if (status) return report(context, attempt, status).then(() => undefined)
  if (event.hook_event_name !== 'PreToolUse')
    throw new HoldpointError('usage', 'This is a hook for PreToolUse, PostToolUse and PostToolUseFailure only')

  const { user, tenant, prefix = '', retryWindow } = options
  // The same command means something else in another folder.
  const request = { tool: prefix + event.tool_name, input: event.tool_input, user, tenant, resource: event.cwd }
  const gate = await connect({ token: agentToken(), url: gateUrl(context) })
  attempt.makeRoom()

  return new Promise((resolve, reject) => {
    const handOver = async (go: Running<unknown>): Promise<never> => {
      attempt.save(go)
      resolve(await permit(gate, go))
      // The tool has yet to run, and to return would report that it succeeded.
      return new Promise(() => undefined)
    }
    new Repeats({ scope: 'hook', retryWindowMs: retryWindow })
      .call(() => gate, request, handOver)
      .then((outcome) => {
        const why = 'result' in outcome ? 'The gate hosts a tool of this name, and ran that instead.' : outcome.message
        const advice = outcome.status === 'pending' ? ` ${REPEAT_ADVICE}` : ''
        resolve({ permissionDecision: 'deny', permissionDecisionReason: why + advice })
      }, reject)
  })
}

async function permit(gate: Gate, { actionId, input, edits }: Running<unknown>): Promise<Verdict | undefined> {
  // Observe mode lets everything through, which must not also switch off Claude Code's own prompts.
  if ((await gate.getAction(actionId)).observed) return undefined
  return {
    permissionDecision: 'allow',
    permissionDecisionReason: `Holdpoint permits action ${actionId}.`,
    updatedInput: input,
    additionalContext: edits && edited(undefined, edits, input).message,
  }
}

async function report(context: Context, file: AttemptFile, status: Outcome): Promise<void> {
  noteToolHasRun()
  const attempt = file.read()
  if (!attempt) return
  const session = await openSession({ token: agentToken(), url: gateUrl(context) })
  await session.call('outcome', { ...attempt, status })
  file.remove()
}
