import { randomInt } from 'node:crypto'
import { cpus } from 'node:os'
import { InvalidArgumentError, Option, program } from 'commander'
import { createJiti } from 'jiti'
import { Campaign } from './campaign.mjs'
import { faults, planRounds } from './faults.mjs'

function whole(text) {
  if (/^\d+$/.test(text)) return Number(text)
  throw new InvalidArgumentError('It must be a whole number.')
}

const options = program
  .option('--seed <number>', 'decides the faults and each action', whole, randomInt(1_000_000))
  .option('--actions <number>', 'the least number of actions', whole, 100_000)
  .option('--faults <number>', 'the number of faults', whole, 200)
  .option('--rate <number>', 'actions a second while faults last', (text) => Math.max(1, whole(text)), 200)
  .addOption(new Option('--only <kinds...>', 'only these kinds of fault').choices(Object.keys(faults)))
  .option('--no-fence', 'take the fence out and freeze the active ledger, to see the checker fail')
  .option('--keep', 'keep the logs and the data even if all is well')
  .parse()
  .opts()

const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`
const number = (count) => count.toLocaleString('en')

function summary({ story, history, effects, injected, waitsMs, violations }) {
  const waits = (kind) => {
    const sorted = waitsMs[kind]?.toSorted((a, b) => a - b)
    if (!sorted) return 'not measured'
    return `${seconds(sorted[sorted.length >> 1])} median, ${seconds(sorted.at(-1))} longest, of ${sorted.length}`
  }
  const unknown = [...story.values()].filter(({ statuses }) => statuses.at(-1) === 'unknown')
  const rows = {
    Seed: options.seed,
    Machine: `${cpus().length} cores, ${cpus()[0].model.trim()}`,
    Duration: `${(performance.now() / 60_000).toFixed(1)} minutes`,
    Actions: number(story.size),
    Receipts: number(story.receipts),
    'Tools run': number(effects.length),
    'Actions that ended `unknown`': number(unknown.length),
    Calls: `${number(history.length)}, of which ${number(history.filter(({ error }) => error === 'unavailable').length)} got no answer`,
    Faults: `${injected.length}, of ${new Set(injected).size} kinds`,
    'Active ledger killed': waits('kill-active-ledger'),
    'Active ledger frozen': waits('freeze-active-ledger'),
    'Active ledger stopped with SIGTERM': waits('stop-active-ledger'),
    "The log's NATS leader killed": waits('kill-stream-leader'),
    "The log's NATS leader frozen": waits('freeze-stream-leader'),
    Violations: violations.length,
  }
  return ['| Figure | Result |', '|---|---|', ...Object.entries(rows).map((row) => `| ${row.join(' | ')} |`)].join('\n')
}

// The SDK warns of each outcome that it could not report at once. The history has them all.
process.removeAllListeners('warning')
const say = (line) => console.error(`${new Date().toISOString().slice(11, 23)} ${line}`)
const campaign = new Campaign({ ...options, say })
let keepsFolder = true
const stop = () => campaign.stop({ keepsFolder })
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop().finally(() => process.exit(1)))
process.once('exit', () => campaign.deployment.members.forEach((member) => member.dispose()))

say(`Seed ${options.seed}. The logs are in ${campaign.deployment.folder}`)
try {
  const { startRealPostgres } = await createJiti(import.meta.url).import('../support/postgres.ts')
  await campaign.start(startRealPostgres)
  const rounds = planRounds(options.seed, options.faults, options.only)
  const result = await (options.fence ? campaign.run(rounds, options.actions) : campaign.runWithoutFence())
  console.log(summary(result))
  for (const kind of new Set(result.violations.map(({ kind }) => kind))) {
    const found = result.violations.filter((violation) => violation.kind === kind)
    console.log(`\nFAILED, ${kind}: ${found.length}`)
    for (const { detail } of found.slice(0, 5)) console.log(`  ${detail}`)
  }
  process.exitCode = result.violations.length > 0 ? 1 : 0
  keepsFolder = options.keep || result.violations.length > 0
} finally {
  await stop()
}
process.exit()
