// Checkpoint and restore through a gate, against `tar` with the same compression.
// Arguments: the workspace's size in MB (1000), how many small files (100000), and the link (nats or http).
import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { connect } from 'holdpoint'
import { BenchGate, request } from './gate.mjs'

const PIECE_BYTES = 1_000_000
const round = (number) => Number(number.toFixed(2))

async function secondsOf(work) {
  const startedAt = performance.now()
  await work()
  return (performance.now() - startedAt) / 1000
}

/** Each half runs in a process of its own, as it does in use, so that its peak memory is its own. */
async function half(name, folder, actionId) {
  const agent = await connect()
  const seconds = await secondsOf(async () => {
    if (name === 'restore') return agent.continueAction(actionId, () => 'ok', { workspace: folder })
    ;({ actionId } = await agent.prepareAction({ ...request('refund.large'), checkpoint: { workspace: folder } }))
  })
  const { user, system } = process.cpuUsage()
  console.log(JSON.stringify({ actionId, seconds, cpuSeconds: round((user + system) / 1e6), rssMb: peakRssMb('self') }))
  await agent.close()
}

/** From /proc, since `maxRSS` starts at that of the parent. */
function peakRssMb(pid) {
  const status = `/proc/${pid}/status`
  return fs.existsSync(status) ? Math.round(/VmHWM:\s*(\d+)/.exec(fs.readFileSync(status, 'utf8'))[1] / 1024) : null
}

/** Half text and half noise, like a build's output. It compresses to about 60%. */
function contents(bytes, text) {
  const noise = randomBytes(bytes >> 1)
  const start = Math.floor(Math.random() * (text.length - bytes))
  return Buffer.concat([noise, text.subarray(start, start + bytes - noise.length)])
}

function fill(folder, bytes, files) {
  const text = Buffer.alloc(2 * PIECE_BYTES, fs.readFileSync(new URL('../../package-lock.json', import.meta.url)))
  for (let index = 0; index < files; index++) {
    const parent = join(folder, `folder-${Math.floor(index / 100)}`)
    fs.mkdirSync(parent, { recursive: true })
    for (let left = Math.floor(bytes / files); left > 0; left -= PIECE_BYTES)
      fs.appendFileSync(join(parent, `file-${index}`), contents(Math.min(left, PIECE_BYTES), text))
  }
}

async function compare(gate, link, bytes, files) {
  const scratch = fs.mkdtempSync(join(tmpdir(), 'holdpoint-bench-'))
  const [source, byTar, restored, archive] = ['source', 'by-tar', 'restored', 'tar.gz'].map((name) =>
    join(scratch, name),
  )
  // Each part starts with nothing left for the disk to write.
  const run = (...call) => (execFileSync('sync'), secondsOf(() => execFileSync(...call)))
  const token = execFileSync(process.execPath, [...gate.cli, 'token', 'agent', 'bench'], { encoding: 'utf8' })
  const env = { ...process.env, HOLDPOINT_URL: link === 'nats' ? gate.natsUrl : gate.url, HOLDPOINT_TOKEN: token }
  const inChild = (...args) => {
    execFileSync('sync')
    return JSON.parse(execFileSync(process.execPath, [fileURLToPath(import.meta.url), ...args], { env }))
  }
  try {
    fill(source, bytes, files)
    fs.mkdirSync(byTar)
    const tarSave = await run('tar', ['-c', '-I', 'gzip -1', '-f', archive, '-C', source, '.'])
    const save = inChild('save', source)
    const approver = await gate.connect('approver', 'dana')
    await approver.resolveActionApproval(save.actionId, { decision: 'approved' })
    const tarRestore = await run('tar', ['-xzpf', archive, '-C', byTar])
    const restore = inChild('restore', restored, save.actionId)
    execFileSync('diff', ['-rq', source, restored])
    const against = ({ seconds, cpuSeconds, rssMb }, tar) => ({
      seconds: round(seconds),
      cpuSeconds,
      tarSeconds: round(tar),
      ratio: round(seconds / tar),
      rssMb,
    })
    return {
      files,
      megabytes: bytes / 1e6,
      link,
      ratio: round((save.seconds + restore.seconds) / (tarSave + tarRestore)),
      save: against(save, tarSave),
      restore: against(restore, tarRestore),
    }
  } finally {
    fs.rmSync(scratch, { recursive: true, force: true })
  }
}

async function main(megabytes = 1000, smallFiles = 100_000, link = 'nats') {
  const gate = new BenchGate()
  try {
    await gate.up()
    const idleRssMb = peakRssMb(gate.child.pid)
    for (const files of [1, Number(smallFiles)])
      console.log(JSON.stringify(await compare(gate, link, megabytes * 1e6, files)))
    console.log(JSON.stringify({ gate: { idleRssMb, peakRssMb: peakRssMb(gate.child.pid) } }))
  } finally {
    await gate.dispose()
  }
}

const args = process.argv.slice(2)
await (['save', 'restore'].includes(args[0]) ? half(...args) : main(...args))
