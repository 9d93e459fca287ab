import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { connect } from 'nats'
import { findNatsServer, startNatsServer } from '#embedded'

/** Opens a stopped gate's JetStream with no gate around it. */
export async function withJetStream(data, work) {
  const scratch = mkdtempSync(join(tmpdir(), 'holdpoint-bare-'))
  const configFile = join(scratch, 'nats.conf')
  const key = readFileSync(join(data, 'keys/jetstream.key'), 'utf8').trim()
  const login = { user: 'test', password: crypto.randomUUID() }
  const jetstream = { store_dir: data, cipher: 'aes', key, max_file_store: 2 ** 50, max_memory_store: 2 ** 32 }
  const accounts = { HOLDPOINT: { jetstream: 'enabled', users: [login] } }
  writeFileSync(configFile, JSON.stringify({ jetstream, accounts }, null, 2))
  const server = await startNatsServer({ binary: await findNatsServer(() => {}), configFile, port: 0, onProblem() {} })
  try {
    const nats = await connect({ servers: `127.0.0.1:${server.port}`, user: login.user, pass: login.password })
    await work(await nats.jetstreamManager(), nats.jetstream()).finally(() => nats.close())
  } finally {
    await server.stop()
    rmSync(scratch, { recursive: true })
  }
}
