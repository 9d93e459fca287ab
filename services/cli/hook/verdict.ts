import { writeSync } from 'node:fs'
import { visible } from '../output.js'

export interface Verdict {
  permissionDecision?: 'allow' | 'deny'
  permissionDecisionReason?: string
  updatedInput?: unknown
  additionalContext?: string
}

let isAfterTool = false

/** From here on a failure can block nothing, and must not say that it has. */
export function noteToolHasRun(): void {
  isAfterTool = true
}

function outputOf(verdict: Verdict): string {
  return `${JSON.stringify({ hookSpecificOutput: { hookEventName: 'PreToolUse', ...verdict } })}\n`
}

export async function say(verdict: Verdict | undefined): Promise<never> {
  if (verdict) {
    await new Promise((resolve, reject) =>
      process.stdout.write(outputOf(verdict), (error) => (error ? reject(error) : resolve(undefined))),
    )
  }
  process.exit(0)
}

/** Exit code 2 blocks the call whatever else was written, and the model is shown standard error. */
export function block(cause: string): never {
  try {
    const lead = isAfterTool ? "Holdpoint could not record this call's outcome" : 'Holdpoint blocked this call'
    const reason = `${lead}: ${visible(cause)}`
    writeSync(2, `${reason}\n`)
    if (!isAfterTool) writeSync(1, outputOf({ permissionDecision: 'deny', permissionDecisionReason: reason }))
  } finally {
    process.exit(isAfterTool ? 1 : 2)
  }
}
