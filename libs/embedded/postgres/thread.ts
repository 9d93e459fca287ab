import { Worker } from 'node:worker_threads'
import { HoldpointError, messageOf } from '#protocol'
import type { Run } from '../supervise.js'
import type { Job, Notice } from './messages.js'

const STOP_TIMEOUT_MS = 30_000
/** With this much, deep recursion mostly meets PostgreSQL's own check, an ordinary SQL error, before it overflows. */
const STACK_MB = 64

export interface Thread extends Run {
  /** Resolves once the job is done or being served; rejects if the thread ends first. */
  ready: Promise<void>
  /** How the thread ended, once it has. */
  outcome?: 'closed' | 'failed' | 'damaged'
}

/** Runs PGlite off the main thread, since each of its statements blocks the thread that it runs on. */
export function startThread(job: Job, onProblem: (line: string) => void): Thread {
  // Some of the host's flags, such as --input-type, are fatal to a worker.
  const worker = new Worker(new URL('./worker.js', import.meta.url), {
    workerData: job,
    execArgv: [],
    resourceLimits: { stackSizeMb: STACK_MB },
  })
  let failure: Exclude<Notice, { kind: 'ready' }> | undefined
  worker.on('error', (error) => (failure ??= { kind: 'failed', text: messageOf(error) }))

  const ended = new Promise<string>((resolve) => {
    worker.once('exit', (code) => {
      thread.outcome = failure?.kind === 'damaged' ? 'damaged' : failure || code !== 0 ? 'failed' : 'closed'
      resolve(failure?.text ?? `exit code ${code}`)
    })
  })

  const ready = new Promise<void>((resolve, reject) => {
    worker.on('message', (notice: Notice) => {
      if (notice.kind === 'ready') resolve()
      else if (notice.kind === 'problem') onProblem(notice.text)
      else failure ??= notice
    })
    void ended.then((reason) => {
      reject(new HoldpointError('database_failed', `The embedded PostgreSQL did not start in ${job.folder}: ${reason}`))
    })
  })

  async function stop(): Promise<void> {
    worker.postMessage('stop')
    const impatience = setTimeout(() => void worker.terminate(), STOP_TIMEOUT_MS)
    await ended
    clearTimeout(impatience)
  }

  const thread: Thread = { ready, ended, stop }
  return thread
}
