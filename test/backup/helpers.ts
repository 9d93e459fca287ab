import { once } from 'node:events'
import { cpSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { findNatsServer, startNatsServer } from '#embedded'
import { Bus, JetStream, Snapshots } from '#nats'
import { KeyFolder } from '#keys'
import { BACKUP_USER, backupPassword, natsConfig } from '#topology'
import { TestGate } from '../support/gate.js'

export const keysOf = (gate) => new KeyFolder(join(gate.data, 'keys'))

/** A project folder that has only the other gate's keys. */
export function withKeysOf(gate) {
  const empty = new TestGate()
  cpSync(keysOf(gate).path, keysOf(empty).path, { recursive: true })
  return empty
}

/** A command's JSON: its output, or its error. */
export async function outcomeOf(gate, args, env = {}) {
  const { code, stdout, stderr } = await gate.cli([...args, '--json'], { env })
  return code === 0 ? JSON.parse(stdout) : JSON.parse(stderr.trim().split('\n').at(-1)).error
}

/** JetStream as a service has it or, by default, as the backup commands do. */
export async function serversOf(gate, user = BACKUP_USER) {
  const password = user === BACKUP_USER ? backupPassword(keysOf(gate)) : keysOf(gate).read(`nats-${user}.key`)
  const bus = await Bus.connect({ url: gate.natsUrl, user, password, inboxPrefix: `_INBOX_${user}`, timeoutMs: 30_000 })
  gate.clients.push(bus)
  return { bus, jetStream: await JetStream.on(bus), snapshots: await Snapshots.on(bus) }
}

async function freeAddress() {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return `127.0.0.1:${port}`
}

/** Empty servers for the gate's keys: one, or a cluster with HOLDPOINT_TEST_NODES=3, whose elections are slow. */
export async function startServers(gate) {
  const nodes = Number(process.env.HOLDPOINT_TEST_NODES ?? 1)
  const routes = await Promise.all(Array.from({ length: nodes }, freeAddress))
  const binary = await findNatsServer(() => {})
  const servers = await Promise.all(
    routes.map((listen, index) => {
      const [storeDir, configFile] = [join(gate.folder, `n${index}`), join(gate.folder, `n${index}.conf`)]
      const cluster = nodes > 1 ? { name: `n${index}`, listen, routes } : undefined
      writeFileSync(configFile, natsConfig(keysOf(gate), { storeDir, listen: '127.0.0.1:0', cluster }))
      return startNatsServer({ binary, configFile, port: 0, onProblem: () => {} })
    }),
  )
  const url = servers.map(({ port }) => `nats://127.0.0.1:${port}`).join()
  return { url, stop: () => Promise.all(servers.map((server) => server.stop())) }
}
