import { HoldpointError, limits } from '#protocol'
import { complain, finish, type FinishOptions } from './finish.js'
import type { Session } from './session.js'
import { executorOf, type PlainTools } from './tools.js'

export interface ServeOptions extends FinishOptions {
  /** How many tools may run at once in this process. Default 16. */
  concurrency?: number
}

export interface Worker {
  /** Takes no more actions, and resolves once those in hand have ended. */
  stop(): Promise<void>
}

const WAIT_MS = 10_000
const PAUSE_MS = 1000

/** Asks the gate for approved actions whenever it has room, so it also catches up on what was decided while none ran. */
export function serve(session: Session, tools: PlainTools, options: ServeOptions): Worker {
  if (Object.keys(tools).length === 0) throw new HoldpointError('usage', 'serve needs at least one tool')
  const executor = executorOf(tools)
  return takeWork(session, Object.keys(tools), options, (actionId) => finish(session, actionId, executor, options))
}

/** `handle` must not reject. */
export function takeWork(
  session: Session,
  tools: string[],
  options: ServeOptions,
  handle: (actionId: string) => Promise<unknown>,
): Worker {
  const { concurrency = 16 } = options
  if (!Number.isInteger(concurrency) || concurrency < 1)
    throw new HoldpointError('usage', 'concurrency must be a whole number, 1 or more')
  const inHand = new Map<string, Promise<unknown>>()
  let isServing = true
  let onRoom: (() => void) | undefined

  async function takeMore(): Promise<void> {
    const request = {
      tools,
      max: Math.min(concurrency - inHand.size, limits.pageSize),
      waitMs: WAIT_MS,
    }
    const { actionIds } = await session.call('work', request, WAIT_MS + session.timeoutMs)
    for (const actionId of isServing ? actionIds : []) {
      // One whose checkpoint takes long to restore is offered again meanwhile.
      if (inHand.has(actionId)) continue
      const running = handle(actionId).finally(() => (inHand.delete(actionId), onRoom?.()))
      inHand.set(actionId, running)
    }
  }

  async function loop(): Promise<void> {
    while (isServing && session.isOpen) {
      if (inHand.size >= concurrency) await new Promise<void>((resolve) => (onRoom = resolve))
      else {
        await takeMore().catch(async (error: unknown) => {
          if (!isServing || !session.isOpen) return
          await complain(options, error)
          await new Promise((resolve) => setTimeout(resolve, PAUSE_MS))
        })
      }
    }
  }

  void loop()
  return { stop: async () => void ((isServing = false), await Promise.all(inHand.values())) }
}
