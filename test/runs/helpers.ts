import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Gate, openSession } from '#client'
import { RUN_TOOL, runIdOf } from '#protocol'
import { configSource, eventually, TestGate } from '../support/gate.js'

export function runsConfig(tools = '') {
  return configSource(`{
  agents: { ci: {}, other: {} },
  approvers: { dana: {}, lee: {} },
  tools: { strict: { input: z.object({ n: z.number() }) }, hosted: { execute: () => 1 }, ${tools} },
  policy: { rules: [
    deny('holdpoint.run', { when: ({ input }) => input.name === 'forbidden' }),
    allow('free'),
    ask('deploy', { approvers: ['dana'] }),
  ] },
  denialCooldownMs: 0,
}`)
}

export const approval = (name = 'sign-off', more = {}) => ({ name, approval: { tool: 'deploy', ...more } })

/** A zombie has ended, even where nothing reaps it. */
export function isAlive(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
  } catch {
    return false
  }
}

/** A gate, its runners, and a folder `$MARKS` in which steps leave their traces. */
export class Yard extends TestGate {
  marks = mkdtempSync(join(this.folder, 'marks-'))
  work = join(this.folder, 'work')
  runners = []
  session
  agent
  dana

  async open() {
    this.session = await openSession({ url: this.natsUrl, token: this.token('agent', 'ci'), timeoutMs: 30_000 })
    this.clients.push(this.session)
    this.agent = new Gate(this.session)
    this.dana = await this.connect('approver', 'dana', { timeoutMs: 30_000 })
    return this
  }

  /** It has an agent's token, and no data folder. */
  async runner(slots = 2) {
    const args = ['runner', '--slots', `${slots}`, '--work', this.work, '--env', 'MARKS', '--data', 'none', '--json']
    const token = this.token('agent', 'ci')
    const env = { HOLDPOINT_URL: this.natsUrl, HOLDPOINT_TOKEN: token, MARKS: this.marks, RUNNER_SECRET: 'hunter2' }
    const child = this.spawn(args, env)
    this.runners.push(child)
    await this.ready(child)
    return child
  }

  workspace(files = {}) {
    const folder = mkdtempSync(join(this.folder, 'workspace-'))
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(join(folder, name, '..'), { recursive: true })
      writeFileSync(join(folder, name), text, { mode: 0o755 })
    }
    return folder
  }

  async submit(steps, { workspace = undefined, ...more } = {}) {
    const input = { name: 'release', steps, ...more }
    const checkpoint = workspace && { workspace }
    return runIdOf((await this.agent.prepareAction({ tool: RUN_TOOL, input, user: 'sam', checkpoint })).actionId)
  }

  run(runId) {
    return this.session.call('getRun', { runId })
  }

  until(runId, status) {
    return eventually(async () => {
      const run = await this.run(runId)
      if (run.status !== status) throw new Error(`Not ${status}: ${JSON.stringify(run)}\n${this.output.slice(-1500)}`)
      return run
    })
  }

  async decide(runId, decision = 'approved', reason?) {
    const { actionId } = await this.until(runId, 'waiting')
    return this.dana.resolveActionApproval(actionId, { decision, reason })
  }

  async logs(runId) {
    let text = ''
    for (let page = { cursor: undefined, more: true, items: [] }; page.more;) {
      page = await this.session.call('runOutput', { runId, cursor: page.cursor })
      text += page.items.map((part) => part.text).join('')
    }
    return text
  }

  mark(name) {
    const file = join(this.marks, name)
    return existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : []
  }

  async dispose() {
    await Promise.all(this.runners.map((runner) => this.kill(runner)))
    await super.dispose()
  }
}
