import { setTimeout as sleep } from 'node:timers/promises'
import { stripVTControlCharacters } from 'node:util'
import type { Session } from '#client'
import { HoldpointError, type OutputPart, type RequestOf, type Run, type RunStep, type RunSummary } from '#protocol'
import type { Context } from '../context.js'
import { note, pour, print, relative, table, visible } from '../output.js'

const POLL_MS = 500

function describeStatus({ status, step, code, by, reason, actionId }: RunSummary): string {
  if (status === 'waiting') return `waiting${step ? ` at ${step}` : ''} for a decision on ${actionId}`
  const why = code && ` (${code}${by ? `, by ${by}` : ''}${reason ? `: ${reason}` : ''})`
  return `${status}${step ? ` at ${step}` : ''}${why ?? ''}`
}

function rowOf({ name, status, startedAt, endedAt, reason, votes = [] }: RunStep): (string | undefined)[] {
  const took = startedAt && endedAt && `${((Date.parse(endedAt) - Date.parse(startedAt)) / 1000).toFixed(1)}s`
  const decisions = votes.map(({ decision, approver }) => `${decision} by ${approver}`)
  return [name, status, took, [...decisions, reason].filter(Boolean).join('; ')]
}

function describeRun(run: Run): string {
  const facts = [
    ['Run', run.runId],
    ['Pipeline', run.name],
    ['Status', describeStatus(run)],
    ['For', `${run.user}, by ${run.agent}`],
    ['Submitted', relative(run.createdAt)],
    ['Actions', run.actionIds.join(' ')],
  ]
  return `${table(facts)}\n\n${table([['STEP', 'STATUS', 'TOOK', ''], ...run.steps.map(rowOf)])}`
}

export async function listRuns(context: Context, filter: RequestOf<'listRuns'>): Promise<void> {
  context.show(await context.withGate((gate) => gate.call('listRuns', filter)), ({ items, nextCursor }) => {
    if (items.length === 0) return 'There are no such runs.'
    const rows = items.map((run) => [run.runId, run.name, run.status, run.step, run.user, relative(run.createdAt)])
    const more = nextCursor ? `\n\nThere are more. Pass --cursor ${nextCursor}` : ''
    return table([['RUN', 'PIPELINE', 'STATUS', 'STEP', 'USER', 'SUBMITTED'], ...rows]) + more
  })
}

export async function showRun(context: Context, runId: string): Promise<void> {
  context.show(await context.withGate((gate) => gate.call('getRun', { runId })), describeRun)
}

export async function cancelRun(context: Context, runId: string, { reason }: { reason?: string }): Promise<void> {
  const answer = await context.withGate((gate) => gate.call('cancelRun', { runId, reason }))
  if (!answer.cancelled) throw new HoldpointError('action_ended', `It is too late to cancel ${runId}: it has ended`)
  context.show(answer, () => `Cancelled ${runId}.`)
}

export function showLogs(context: Context, runId: string, { follow }: { follow?: true }): Promise<void> {
  return context.withGate((gate) => printOutput(context, gate, runId, follow))
}

/** Output goes to stdout, and what the run is doing to stderr. Following outlasts a restart of the gate. */
export async function printOutput(context: Context, gate: Session, runId: string, follow?: true): Promise<void> {
  let cursor: string | undefined
  let [lastStep, lastStatus] = [-1, '']
  const write = async ({ steps }: Run, { step, text }: OutputPart): Promise<void> => {
    if (context.json) return print(JSON.stringify({ step: steps[step]!.name, text }))
    if (step !== lastStep) note(`--- ${steps[step]!.name}`)
    lastStep = step
    await pour(
      process.stdout.isTTY ? stripVTControlCharacters(text).replace(/\r\n?/g, '\n').replaceAll('\t', '    ') : text,
    )
  }
  for (; ; await sleep(POLL_MS)) {
    try {
      // The status is read first, so all the output of a run that has ended comes after it.
      const run = await gate.call('getRun', { runId })
      for (let more = true; more;) {
        const page = await gate.call('runOutput', { runId, cursor })
        for (const part of page.items) await write(run, part)
        ;({ cursor, more } = page)
      }
      if (!follow) return
      const status = describeStatus(run)
      if (status !== lastStatus && run.status !== 'running' && !context.json) note(visible(`=== ${status}`))
      lastStatus = status
      if (run.status === 'failed') process.exitCode = 1
      if (run.status !== 'failed' && run.status !== 'succeeded') continue
      return context.json ? print(JSON.stringify(run)) : undefined
    } catch (error) {
      if (!follow || !gate.isPassing(error)) throw error
    }
  }
}
