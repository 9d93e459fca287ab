import { execFileSync, spawn } from 'node:child_process'
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { delimiter, dirname, join } from 'node:path'
import { findNatsServer } from '#embedded'
import { CLI, eventually, refund, TestGate } from '../support/gate.js'

/** A PATH that has `holdpoint` and `nats-server`. */
export async function pathWithPrograms(folder) {
  const bin = join(folder, 'bin')
  mkdirSync(bin)
  writeFileSync(join(bin, 'holdpoint'), `#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"\n`, { mode: 0o755 })
  symlinkSync(await findNatsServer(() => {}), join(bin, 'nats-server'))
  return [bin, dirname(process.execPath), process.env.PATH].join(delimiter)
}

/** A project folder with nats-servers of its own. */
export class Site extends TestGate {
  servers = []

  /** Gives the server, and the address at which it takes clients. */
  async startNats(config) {
    const binary = await findNatsServer(() => {})
    const file = join(this.folder, `server-${this.servers.length}.conf`)
    writeFileSync(file, typeof config === 'string' ? config : JSON.stringify(config, null, 2))
    const server = spawn(binary, ['-c', file])
    this.servers.push(server)
    let log = ''
    server.stderr.on('data', (text) => (log += text))
    await eventually(() => log.includes('Server is ready') || server.exitCode !== null)
    if (server.exitCode !== null) throw new Error(log)
    return { server, address: /client connections on (\S+)/.exec(log)[1] }
  }

  async dispose() {
    await this.kill()
    await Promise.all(this.servers.map((server) => this.signal(server, 'SIGKILL')))
    await super.dispose()
  }
}

/** A certificate for one address, and the authority that signed it. */
export function certify(folder, name, address = '127.0.0.1', kind = ['ec', '-pkeyopt', 'ec_paramgen_curve:P-256']) {
  const file = (ending) => join(folder, `${name}${ending}`)
  const make = (base, ...more) => {
    const files = ['-keyout', file(`${base}.key`), '-out', file(`${base}.crt`), '-subj', `/CN=${name}${base}`]
    const key = ['-newkey', ...kind, '-nodes']
    execFileSync('openssl', ['req', '-x509', ...key, ...files, ...more], { stdio: 'pipe' })
  }
  make('-ca')
  make('', '-CA', file('-ca.crt'), '-CAkey', file('-ca.key'), '-addext', `subjectAltName=IP:${address}`)
  return { caFile: file('-ca.crt'), certFile: file('.crt'), keyFile: file('.key') }
}

/** Asks for a refund, has it approved and runs it. Gives what the tool was given. */
export async function roundTrip(agent, approver, orderId = 'A-1') {
  const { actionId } = await agent.prepareAction(refund(200, { input: { orderId, amount: 200 } }))
  await approver.resolveActionApproval(actionId, { decision: 'approved' })
  const inputs = []
  await agent.continueAction(actionId, ({ input }) => void inputs.push(input))
  return inputs
}
