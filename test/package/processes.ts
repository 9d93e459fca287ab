import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { eventually } from '../support/gate.js'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))

const { HOLDPOINT_URL, HOLDPOINT_TOKEN, NATS_URL, DATABASE_URL, NODE_PATH, ...inherited } = process.env

/** Runs a program that must succeed, and gives its standard output. */
export function output(cwd, [program, ...args], env = {}) {
  return new Promise<string>((resolve, reject) =>
    execFile(program, args, { cwd, env: { ...inherited, ...env } }, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout),
    ),
  )
}

/** A program in a process group of its own, as a terminal would run it. */
export class Job {
  text = ''
  child
  /** Resolves once every process that shares the job's output has gone. */
  closed

  constructor(cwd, [program, ...args]) {
    this.child = spawn(program, args, { cwd, env: inherited, detached: true })
    for (const stream of [this.child.stdout, this.child.stderr]) stream.on('data', (text) => (this.text += text))
    this.closed = once(this.child, 'close')
  }

  prints(pattern) {
    return eventually(() => pattern.exec(this.text), 80_000).catch(() => {
      throw new Error(`${pattern} is not in:\n${this.text}`)
    })
  }

  /** Signals the whole group, and gives the exit code. */
  async end(signal = 'SIGKILL') {
    try {
      process.kill(-this.child.pid, signal)
    } catch (error) {
      if (error.code !== 'ESRCH') throw error
    }
    return (await this.closed)[0]
  }
}
