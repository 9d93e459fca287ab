// The process of one segment. It has no credential and no connection, and loads nothing but Node's own modules.
// It is in a session of its own, so it is there to end the step when the runner is killed, group and all.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, constants, openSync, rmSync } from 'node:fs'
import { Socket } from 'node:net'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Order, Report, StepResult } from './messages.js'
import { OutputBudget } from './output-budget.js'
import { signalStep } from './processes.js'

const GRACE_MS = 5000
const LAST_OUTPUT_MS = 2000

const folder = process.argv[2]!
let running: { pid: number; stop(reason: string): void } | undefined

function report(message: Report): void {
  // If the runner is gone, the disconnect follows.
  process.send!(message, undefined, undefined, () => undefined)
}

/** A real pipe: Node's own are sockets, on which `> /dev/stderr` fails. One for both streams keeps their order. */
function openPipe(): { reader: Socket; writer: number } {
  const path = join(folder, 'output')
  execFileSync('mkfifo', [path])
  const reader = new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false })
  const writer = openSync(path, constants.O_WRONLY)
  rmSync(path)
  return { reader, writer }
}

async function runStep(script: string, env: Record<string, string>, timeoutMs: number): Promise<StepResult> {
  const { reader, writer } = openPipe()
  const output = new OutputBudget((text) => report({ text }))
  const drained = once(reader, 'close')
  reader.setEncoding('utf8').on('data', (text: string) => output.add(text))
  const shell = spawn('/bin/sh', ['-e', '-c', '--', script], {
    cwd: join(folder, 'workspace'),
    env,
    stdio: ['ignore', writer, writer],
    detached: true,
  })
  closeSync(writer)
  const { pid } = shell
  if (pid === undefined) throw (await once(shell, 'error'))[0]
  report({ pid })

  let reason: string | undefined
  let family: number[] = []
  const timers = [setTimeout(() => stop('It ran past its timeout'), timeoutMs)]
  function stop(why: string): void {
    if (reason) return
    reason = why
    family = signalStep(pid!, 'SIGTERM')
    timers.push(setTimeout(() => signalStep(pid!, 'SIGKILL'), GRACE_MS))
  }
  running = { pid, stop }
  const [exitCode, signalName] = (await once(shell, 'exit')) as [number | null, string | null]
  timers.forEach(clearTimeout)
  signalStep(pid, 'SIGKILL', family)
  running = undefined

  await Promise.race([drained, sleep(LAST_OUTPUT_MS, undefined, { ref: false })])
  reader.destroy()
  output.end()
  if (exitCode === 0 && !reason) return { status: 'succeeded', exitCode }
  reason ??= exitCode === null ? `It was ended by ${signalName}` : `It exited with ${exitCode}`
  return { status: 'failed', exitCode: exitCode ?? undefined, reason }
}

process.on('message', (order: Order | 'done') => {
  if (order === 'done') process.exit(0)
  if (order.script === undefined) return running?.stop('It was stopped')
  runStep(order.script, order.env, order.timeoutMs).then(
    (result) => report({ result }),
    (error: Error) => report({ result: { status: 'failed', reason: `It could not be started: ${error.message}` } }),
  )
})

function abandon(): void {
  if (running) signalStep(running.pid, 'SIGKILL')
  void import('./folders.js').then(({ removeFolder }) => removeFolder(folder)).finally(() => process.exit(1))
}

process.on('disconnect', abandon)
if (!process.connected) abandon()
// A service manager may signal every process of the runner at once. Draining is the runner's to decide.
process.on('SIGTERM', () => undefined)
