// Restate at its fastest: one partition, a plain service, and an awakeable for the approval. It fsyncs by default.
import { spawn } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { createServer } from 'node:http2'
import { createRequire } from 'node:module'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { rateAndLatency, sampleInput } from '../measure.mjs'
import { post } from '../post.mjs'

const { folder, load } = JSON.parse(process.argv[2])
const [INGRESS, ADMIN, HANDLERS] = [8080, 9070, 9080].map((port) => `127.0.0.1:${port}`)

const sdk = createRequire(join(folder, 'index.js'))('@restatedev/restate-sdk')

const parked = new Map()
const handlers = {
  allowed: (context) => context.run('tool', () => 'ok'),
  async asked(context, { orderId }) {
    const approval = context.awakeable()
    // Like the gate's answer, the id goes out only once the wait is durable.
    await context.run('park', () => true)
    parked.get(orderId)?.(approval.id)
    return (await approval.promise) ? handlers.allowed(context) : 'denied'
  },
}
const services = [sdk.service({ name: 'refunds', handlers })]
createServer({ maxSessionMemory: 1000 }, sdk.createEndpointHandler({ services })).listen(9080, '127.0.0.1')

const data = mkdtempSync(join(tmpdir(), 'holdpoint-restate-'))
const binary = join(folder, `node_modules/@restatedev/restate-server-linux-${process.arch}/bin/restate-server`)
const env = {
  RESTATE_BASE_DIR: data,
  RESTATE_LISTEN_MODE: 'tcp',
  RESTATE_BIND_IP: '127.0.0.1',
  RESTATE_ADVERTISED_HOST: '127.0.0.1',
  RESTATE_DISABLE_TELEMETRY: 'true',
  RESTATE_LOG_FILTER: 'warn',
  RESTATE_DEFAULT_NUM_PARTITIONS: '1',
}
const server = spawn(binary, ['--no-logo'], { env, stdio: 'ignore' })

const allowed = () => post(`http://${INGRESS}/refunds/allowed`, sampleInput(load.noteLength))

async function approval() {
  const input = sampleInput(load.noteLength)
  const approve = async (id) => {
    parked.delete(input.orderId)
    await post(`http://${INGRESS}/restate/awakeables/${id}/resolve`, true)
  }
  const approved = new Promise((resolve) => parked.set(input.orderId, resolve)).then(approve)
  return (await Promise.all([post(`http://${INGRESS}/refunds/asked`, input), approved]))[0]
}

try {
  for (const step of [() => post(`http://${ADMIN}/deployments`, { uri: `http://${HANDLERS}` }), allowed])
    for (let left = 300; !(await step().catch((error) => (left-- ? sleep(100) : Promise.reject(error)))););
  const result = { approval: await rateAndLatency(approval, load), allowed: await rateAndLatency(allowed, load) }
  console.log(JSON.stringify(result))
} finally {
  server.kill('SIGKILL')
  rmSync(data, { recursive: true, force: true, maxRetries: 5 })
}
process.exit()
