import { fork } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { blocks, ROOT } from '../docs/pages.js'
import { QUIET } from './quiet.mjs'

const APPS = join(ROOT, 'test/adapters/apps')

/** The code on a framework's page, in a project and a process of its own, with a scripted model. */
export class AgentProcess {
  folder = mkdtempSync(join(tmpdir(), 'holdpoint-agent-'))
  child
  exited

  constructor(framework) {
    mkdirSync(join(this.folder, 'node_modules'))
    symlinkSync(ROOT, join(this.folder, 'node_modules/holdpoint'))
    for (const name of readdirSync(join(ROOT, 'node_modules')).filter((name) => name !== 'holdpoint'))
      symlinkSync(join(ROOT, 'node_modules', name), join(this.folder, 'node_modules', name))
    writeFileSync(join(this.folder, 'page.mjs'), blocks.find(({ mark }) => mark === `file=${framework}.mjs`).code)
    writeFileSync(join(this.folder, 'app.mjs'), `export * from '${pathToFileURL(join(APPS, `${framework}.mjs`))}'`)
  }

  async start(gate) {
    const env = { ...QUIET, HOLDPOINT_URL: gate.url, HOLDPOINT_TOKEN: gate.token('agent', 'bot') }
    this.child = fork(join(APPS, 'driver.mjs'), {
      cwd: this.folder,
      env,
      execArgv: [],
      silent: true,
    })
    let output = ''
    for (const stream of [this.child.stdout, this.child.stderr]) stream.on('data', (text) => (output += text))
    this.exited = once(this.child, 'close').then(() => [{ error: `The agent exited: ${output}` }])
    await this.answer()
  }

  /** Gives what the model was told (nothing if the run paused), what ran, what waits, and the state that was stored. */
  async do(step, job) {
    this.child.send({ ...job, step })
    const { text, refunds, pending, saved } = await this.answer()
    return { ...job, told: text, refunds, pending: [...new Set(pending)], saved }
  }

  async answer() {
    const [answer] = await Promise.race([once(this.child, 'message'), this.exited])
    if (answer.error) throw new Error(answer.error)
    return answer
  }

  async kill() {
    this.child?.kill('SIGKILL')
    await this.exited
  }

  async dispose() {
    await this.kill()
    rmSync(this.folder, { recursive: true, force: true })
  }
}
