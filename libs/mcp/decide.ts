import { edited } from '#adapters'
import type { Gate, Running } from '#client'
import type { ActionRequest } from '#protocol'
import { REPEAT_ADVICE, type Repeats } from '#repeats'
import { ToolError } from '#rules'
import { OUTCOME_UNKNOWN, toolError, withNote, type Reply } from './replies.js'

export interface Answer {
  reply: Reply
  /** Whether the server was handed the call. */
  hasStarted: boolean
}

const CHECK = 'It may or may not have had its effect, so check before you repeat it.'

/** Takes one call through the gate and, if it may run, through `forward`. */
export async function decide(
  repeats: Repeats,
  connecting: () => Gate | Promise<Gate>,
  request: ActionRequest,
  forward: (input: unknown) => Promise<Reply>,
): Promise<Answer> {
  let ran: Answer | undefined

  async function run({ actionId, input, edits }: Running<unknown>): Promise<void> {
    const reply = await forward(input)
    const noted = (told: Reply): Reply => (edits ? withNote(told, edited(undefined, edits, input).message) : told)
    if ('error' in reply && reply.error.code === OUTCOME_UNKNOWN) {
      const text = `This call was started, but its outcome is not known (action ${actionId}). ${reply.error.message} ${CHECK}`
      ran = { reply: noted(toolError(text, { status: 'unknown', actionId })), hasStarted: true }
      throw new ToolError('The server did not answer', 'unknown')
    }
    ran = { reply: noted(reply), hasStarted: true }
    if ('error' in reply || reply.result.isError) throw new Error('The tool failed')
  }

  const outcome = await repeats.call(connecting, request, run).catch((error: unknown) => {
    if (!ran) throw error
  })
  if (ran || !outcome) return ran!
  if ('result' in outcome) {
    const text = `The gate hosts a tool of this name, and ran that: ${JSON.stringify(outcome.result)}`
    return { reply: toolError(text, { status: 'hosted' }), hasStarted: false }
  }
  const { status, code, actionId, message } = outcome
  const text = status === 'pending' ? `${message} ${REPEAT_ADVICE}` : message
  return { reply: toolError(text, { status, code, actionId }), hasStarted: false }
}
