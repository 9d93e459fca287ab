import { fork, type ChildProcess } from 'node:child_process'
import type { Order, Report, StepResult } from './messages.js'
import { signalStep } from './processes.js'

/** The runner's end of a segment's child process. */
export class SegmentProcess {
  private readonly child: ChildProcess
  private readonly exited: Promise<string | number | null>
  private stepPid?: number

  constructor(folder: string) {
    this.child = fork(new URL('child.js', import.meta.url), [folder], {
      cwd: folder,
      env: { PATH: process.env.PATH },
      execArgv: [],
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
      detached: true,
    })
    this.exited = new Promise((resolve) => {
      this.child.on('error', ({ message }) => resolve(message))
      this.child.on('exit', (code, signal) => resolve(signal ?? code))
    })
  }

  async run(order: Order, onOutput: (text: string) => void): Promise<StepResult> {
    const result = new Promise<StepResult>((resolve) => {
      this.child.on('message', (report: Report) => {
        if ('pid' in report) this.stepPid = report.pid
        else if ('text' in report) onOutput(report.text)
        else resolve(report.result)
      })
    })
    this.send(order)
    const first = await Promise.race([result, this.exited.then((how) => ({ how }))])
    this.child.removeAllListeners('message')
    if ('how' in first && this.stepPid) signalStep(this.stepPid, 'SIGKILL')
    this.stepPid = undefined
    return 'how' in first ? { status: 'failed', reason: `The segment's process ended (${first.how})` } : first
  }

  stopStep(): void {
    this.send({})
  }

  /** Gives its exit code, or what ended it. */
  end(): Promise<string | number | null> {
    this.send('done')
    return this.exited
  }

  private send(message: Order | 'done'): void {
    // A child that cannot be told has exited, which `exited` shows.
    this.child.send(message, () => undefined)
  }
}
