// Offline verification, by the real command, of what a real gate wrote. See docs/performance.md.
import { execFileSync, spawnSync } from 'node:child_process'
import { closeSync, openSync, readFileSync, statSync, writeFileSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { CommitBuilder, GENESIS, Signer } from '#receipts'
import { BenchGate, request } from './gate.mjs'
import { measure } from './measure.mjs'

const { values: options } = parseArgs({
  options: {
    receipts: { type: 'string', default: '2000000' },
    seconds: { type: 'string', default: '4' },
    json: { type: 'boolean' },
  },
})
const USAGE = `data:text/javascript,process.on('exit', () => console.error(JSON.stringify(process.resourceUsage())))`

const gate = new BenchGate()
const file = join(gate.data, 'export.jsonl')

/** The commits that the gate writes while `inFlight` approval round trips are kept going. */
async function sample(roundTrip, inFlight, seconds, afterSeq) {
  await measure(roundTrip, { inFlight, seconds, settle() {} })
  const descriptor = openSync(file, 'w')
  execFileSync(process.execPath, [...gate.cli, 'receipts', 'export'], { stdio: ['ignore', descriptor, 'inherit'] })
  closeSync(descriptor)
  const commits = [[]]
  for (const line of readFileSync(file, 'utf8').trimEnd().split('\n').slice(afterSeq)) {
    const receipt = JSON.parse(line)
    commits.at(-1).push(receipt)
    if (receipt.seal) commits.push([])
  }
  return commits.slice(0, -1)
}

/** Chains the same commits again and again, since the gate would take minutes to write so many. */
function stretch(commits, receipts) {
  const signer = new Signer(readFileSync(join(gate.data, 'keys/signing.pem'), 'utf8'))
  const descriptor = openSync(file, 'w')
  let [tip, count] = [GENESIS, 0]
  while (tip.seq < receipts) {
    const commit = commits[count++ % commits.length]
    const builder = new CommitBuilder('main', tip, commit[0].at)
    for (const receipt of commit) builder.add(receipt.actionId, receipt)
    tip = builder.tip
    writeSync(descriptor, builder.seal(signer))
  }
  closeSync(descriptor)
  return count
}

/** The start of the process counts. */
function verify(log, commits, receipts) {
  const count = stretch(commits, receipts)
  const command = [...gate.cli, 'receipts', 'verify', file, '--key', join(gate.data, 'key.pem'), '--json']
  const startedAt = performance.now()
  const { stdout, stderr } = spawnSync(process.execPath, ['--import', USAGE, ...command], { encoding: 'utf8' })
  const seconds = (performance.now() - startedAt) / 1000
  const [result, usage] = [JSON.parse(stdout), JSON.parse(stderr)]
  if (!result.ok || result.receipts < receipts) throw new Error(stdout)
  return {
    log,
    receipts: result.receipts,
    perCommit: Math.round(result.receipts / count),
    fileMb: Math.round(statSync(file).size / 1e6),
    perSecond: Math.round(result.receipts / seconds),
    perCpuSecond: Math.round(result.receipts / ((usage.userCPUTime + usage.systemCPUTime) / 1e6)),
    peakRssMb: Math.round(usage.maxRSS / 1024),
  }
}

try {
  await gate.up()
  const [agent, approver] = [await gate.connect('agent', 'bench'), await gate.connect('approver', 'dana')]
  const roundTrip = async () => {
    const { actionId } = await agent.prepareAction(request('refund.large'))
    await approver.resolveActionApproval(actionId, { decision: 'approved' })
    return agent.continueAction(actionId, () => 'ok')
  }
  const alone = await sample(roundTrip, 1, 1, 0)
  const busy = await sample(roundTrip, 256, Number(options.seconds), alone.flat().length)
  await gate.down()
  writeFileSync(join(gate.data, 'key.pem'), execFileSync(process.execPath, [...gate.cli, 'receipts', 'key']))

  const receipts = Number(options.receipts)
  const results = [
    verify('256 in flight', busy, receipts),
    verify('256 in flight, a quarter as long', busy, receipts / 4),
    verify('one at a time', alone, receipts / 40),
  ]
  if (options.json) console.log(JSON.stringify({ results }))
  else console.table(results)
} finally {
  await gate.dispose()
}
