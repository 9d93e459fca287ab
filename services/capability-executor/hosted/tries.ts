import { setTimeout as sleep } from 'node:timers/promises'
import { hostedLimits, type ToolSettings } from '#config'
import type { Execution } from '#protocol'
import { kindOf } from '#rules'

export type TryResult =
  | { status: 'succeeded'; result: unknown }
  | { status: 'failed'; cause: string; isFinal: boolean }
  /** `late` settles if a tool that ran out of time does finish. */
  | { status: 'unknown'; cause: string; late?: Promise<TryResult> }

/** A tool can throw anything at all. */
function causeOf(error: unknown): string {
  const message = typeof error === 'string' ? error : (error as Partial<Error> | undefined)?.message
  return typeof message === 'string' && message !== '' ? message : 'The tool threw, and gave no message'
}

async function tryOnce(tool: ToolSettings, { attemptId, ...execution }: Execution): Promise<TryResult> {
  const { timeoutMs } = hostedLimits(tool)
  const timeUp = new AbortController()
  // Each try gets its own copy, so that one which changes its input does not change the next one's.
  const running = new Promise((resolve) =>
    resolve(tool.execute!({ ...structuredClone(execution), signal: timeUp.signal })),
  ).then(
    (result): TryResult => ({ status: 'succeeded', result }),
    (error: unknown): TryResult => {
      const kind = kindOf(error)
      // Being cut off says nothing of what had already happened.
      if (kind === 'unknown' || timeUp.signal.aborted) return { status: 'unknown', cause: causeOf(error) }
      return { status: 'failed', cause: causeOf(error), isFinal: kind === 'refused' }
    },
  )
  let timer: NodeJS.Timeout
  const timedOut = new Promise<TryResult>((resolve) => {
    timer = setTimeout(() => {
      resolve({ status: 'unknown', cause: `The tool gave no answer in ${timeoutMs} ms`, late: running })
      timeUp.abort()
    }, timeoutMs)
  })
  return Promise.race([running, timedOut]).finally(() => clearTimeout(timer))
}

/** Runs a hosted tool: once, unless it is declared idempotent. */
export async function runTool(tool: ToolSettings, execution: Execution): Promise<TryResult> {
  const { tries, pauseMs } = hostedLimits(tool)
  let doubt: TryResult | undefined
  for (let done = 1; ; done++) {
    const outcome = await tryOnce(tool, execution)
    if (outcome.status === 'succeeded') return outcome
    if (outcome.status === 'unknown') doubt = outcome
    // A later failure does not undo what an earlier try may have done.
    if (done === tries || (outcome.status === 'failed' && outcome.isFinal)) return doubt ?? outcome
    await sleep(pauseMs * done)
  }
}
