import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Command } from 'commander'
import { Gate, type Running } from '#client'
import { formatBytes, HoldpointError, messageOf, type ActionStatus, type CheckpointProgress } from '#protocol'
import { run, wholeNumber, type Context } from '../context.js'
import { note, print, visible } from '../output.js'

interface PauseOptions {
  user: string
  workspace?: string
  exclude?: string[]
  state?: string
  tenant?: string
  resource?: string
  key?: string
}

interface ResumeOptions {
  tool?: string
  workspace?: string
  wait?: number
}

/** 1 is any other error, as for every command. The command's own code is never passed on, since it could be any of these. */
const EXIT = { approved: 0, commandFailed: 2, pending: 3, denied: 4, ended: 5 }
const FORWARDED_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const
const PROGRESS_MS = 2000

class CommandFailure extends Error {}

export function addPauseCommands(program: Command): void {
  program
    .command('pause')
    .description('save a folder, ask, and print the id; exits with 0 if approved, 3 pending, 4 denied, 5 ended')
    .argument('<tool>')
    .argument('[input]', 'JSON', '{}')
    .requiredOption('--user <name>', 'whom the job acts for')
    .option('--workspace <dir>', 'the folder to save')
    .option('--exclude <pattern>', 'as in a .gitignore; repeat it for each', (line, lines: string[] = []) => [
      ...lines,
      line,
    ])
    .option('--state <file>', 'a JSON file to save')
    .option('--tenant <name>')
    .option('--resource <name>')
    .option('--key <key>', 'an idempotency key, so that a job which is run again finds its action')
    .action(run(pause))
  program
    .command('resume')
    .description('restore an approved action and run a command in it, once; exits as pause does, or 2 if that fails')
    .argument('<id>')
    .argument('<command...>', 'after --')
    .option('--tool <name>', 'refuse an action of any other tool')
    .option('--workspace <dir>', 'a new or empty folder to restore into (default: a temporary one)')
    .option('--wait <seconds>', 'how long to wait for a decision', wholeNumber(0, 1e9))
    .action(run(resume))
}

async function pause(context: Context, tool: string, inputText: string, options: PauseOptions): Promise<void> {
  const { user, workspace, exclude, tenant, resource, key: idempotencyKey } = options
  if (workspace === undefined && options.state === undefined)
    throw new HoldpointError('usage', 'Give something to save: --workspace, --state or both')
  const { parseJson } = await import('#schemas')
  const input = parseJson(Buffer.from(inputText))
  const state = options.state === undefined ? undefined : parseJson(readFileSync(options.state))
  const checkpoint = { state, workspace, exclude, onProgress: progressNotes() }
  const prepared = await asAgent(context, (gate) =>
    gate.prepareAction({ tool, input, user, tenant, resource, idempotencyKey, checkpoint }),
  )
  // The id is all that the next job needs. A capability has no place in a job's log.
  const { actionId, status, reason } =
    prepared.status === 'ready' ? { ...prepared.action, status: 'approved' as const } : prepared
  conclude(context, { actionId, status, reason }, exitCodeOf(status))
  if (!context.json) print(actionId)
}

function resume(context: Context, actionId: string, command: string[], options: ResumeOptions): Promise<void> {
  const { workspace, wait = 0 } = options
  return asAgent(context, async (gate) => {
    const { tool, hosted } = await gate.waitForDecision(actionId, { timeoutMs: wait * 1000 })
    if (tool !== (options.tool ?? tool))
      throw new HoldpointError('usage', `${actionId} is an action of ${tool}, not of ${options.tool}`)
    if (hosted) throw new HoldpointError('usage', `The gate runs ${tool} itself, so there is nothing to resume`)
    try {
      const onProgress = progressNotes()
      await gate.continueAction(actionId, (execution) => runCommand(command, execution), { workspace, onProgress })
      conclude(context, { actionId, status: 'succeeded' }, EXIT.approved)
    } catch (error) {
      if (error instanceof CommandFailure)
        return conclude(context, { actionId, status: 'failed', reason: error.message }, EXIT.commandFailed)
      if (!(error instanceof HoldpointError) || !error.actionStatus) throw error
      conclude(context, { actionId, status: error.actionStatus, reason: error.reason }, exitCodeOf(error.actionStatus))
    }
  })
}

function asAgent<Result>(context: Context, work: (gate: Gate) => Promise<Result>): Promise<Result> {
  if (!context.hasToken) throw new HoldpointError('unauthenticated', "Set HOLDPOINT_TOKEN to an agent's token")
  return context.withGate((session) => work(new Gate(session)))
}

/** The command gets no shell, and not the agent's token. A signal goes to it, so that its end is still reported. */
async function runCommand([program, ...args]: string[], execution: Running<unknown>): Promise<void> {
  const { actionId, input, token, checkpoint } = execution
  const folder = mkdtempSync(join(tmpdir(), 'holdpoint-resume-'))
  const fileOf = (name: string, value: unknown): string => {
    writeFileSync(join(folder, name), JSON.stringify(value ?? null))
    return join(folder, name)
  }
  try {
    const env = {
      ...process.env,
      HOLDPOINT_TOKEN: undefined,
      HOLDPOINT_ACTION_ID: actionId,
      HOLDPOINT_INPUT_FILE: fileOf('input.json', input),
      HOLDPOINT_STATE_FILE: fileOf('state.json', checkpoint?.state),
      HOLDPOINT_CONNECTION_TOKEN: token,
    }
    const child = spawn(program!, args, { cwd: checkpoint?.workspace, env, stdio: 'inherit' })
    for (const signal of FORWARDED_SIGNALS) process.on(signal, () => child.kill(signal))
    const [code, signal] = (await once(child, 'exit')) as [number | null, string | null]
    if (code !== 0) throw new Error(signal ? `it was ended by ${signal}` : `it exited with ${code}`)
  } catch (error) {
    throw new CommandFailure(`${program} failed: ${messageOf(error)}`)
  } finally {
    rmSync(folder, { recursive: true, force: true })
  }
}

function exitCodeOf(status: ActionStatus): number {
  if (status === 'pending_approval') return EXIT.pending
  if (status === 'denied') return EXIT.denied
  return status === 'approved' ? EXIT.approved : EXIT.ended
}

function conclude(
  context: Context,
  result: { actionId: string; status: ActionStatus; reason?: string },
  code: number,
): void {
  const { actionId, status, reason } = result
  process.exitCode = code
  if (context.json) print(JSON.stringify(result))
  else
    note(
      `${actionId}: ${status}${reason ? ` (${visible(reason)})` : ''}${code === EXIT.ended ? ', so nothing runs now' : ''}`,
    )
}

/** Whole lines, which read the same in a terminal and in a job's log. A short transfer prints none. */
export function progressNotes(): (progress: CheckpointProgress) => void {
  let notedAt: number | undefined
  return ({ phase, doneBytes, totalBytes }) => {
    if (performance.now() < (notedAt ??= performance.now()) + PROGRESS_MS) return
    notedAt = performance.now()
    note(`Checkpoint: ${phase}, ${formatBytes(doneBytes)} of ${formatBytes(totalBytes)}`)
  }
}
