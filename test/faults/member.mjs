import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { appendFileSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'

/** One process of the deployment. What it prints goes to a file of its name. */
export class Member {
  /** How it has ended by itself after it was ready, which no fault should make it do. */
  crashes = []
  said = ''

  /** `launch` gives the arguments of `spawn`, and `readyLine` matches what it prints when it is ready. */
  constructor(name, folder, launch, readyLine) {
    Object.assign(this, { name, launch, readyLine, file: join(folder, `${name}.log`) })
  }

  /** As a supervisor would, it tries again if the process cannot start, which it may not while another fault lasts. */
  async start() {
    for (let tries = 1; !this.isDisposed && !(await this.tryStart()); tries++) {
      if (tries === 20) throw new Error(`${this.name} does not start:\n${this.said}`)
      await sleep(1000)
    }
  }

  tryStart() {
    const child = (this.child = spawn(...this.launch()))
    let isReady = false
    return new Promise((resolve) => {
      for (const output of [child.stdout, child.stderr]) {
        createInterface(output).on('line', (line) => {
          this.note(line)
          if (this.readyLine.test(line)) resolve((isReady = true))
        })
      }
      child.once('close', (code, signal) => {
        this.note(`It ended with ${code ?? signal}`)
        if (isReady && !child.isMeantToEnd) this.crashes.push(this.said.slice(-600))
        resolve(false)
      })
    })
  }

  note(line) {
    this.said = `${this.said.slice(-4000)}${line}\n`
    appendFileSync(this.file, `${new Date().toISOString().slice(11, 23)} ${line}\n`)
  }

  signal(signal) {
    this.child.kill(signal)
  }

  async end(signal = 'SIGKILL') {
    const { child } = this
    if (!child || child.exitCode !== null || child.signalCode !== null) return
    child.isMeantToEnd = true
    child.kill(signal)
    await once(child, 'close')
  }

  async restart() {
    await this.end('SIGTERM')
    await this.start()
  }

  dispose() {
    this.isDisposed = true
    return this.end()
  }
}
