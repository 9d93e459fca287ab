import { execFileSync } from 'node:child_process'
import { setTimeout as sleep } from 'node:timers/promises'
import { serviceNames } from '#keys'
import { LINKS } from './clients.mjs'
import { STREAMS } from './deployment.mjs'
import { Random } from './random.mjs'
import { until } from './until.mjs'

export const MAX_SKEW_MS = 600_000
const AGENTS = Object.keys(STREAMS)

const pause = (random, longestMs = 4000) => sleep(random.between(500, longestMs))

/** Each way to take a process out. It stays out for as long as `meanwhile` takes. */
const blows = {
  async kill(member, meanwhile) {
    const ended = member.end('SIGKILL')
    await meanwhile().finally(() => ended.then(() => member.start()))
  },
  async stop(member, meanwhile) {
    const ended = member.end('SIGTERM')
    await meanwhile().finally(() => ended.then(() => member.start()))
  },
  async freeze(member, meanwhile) {
    member.signal('SIGSTOP')
    await meanwhile().finally(() => member.signal('SIGCONT'))
  },
}

async function disturb(relays, state, random) {
  for (const relay of relays) relay.set(state)
  await pause(random, 3000)
  for (const relay of relays) relay.set('open')
}

/** Each of PostgreSQL's processes leads a group of its own, so they are found by their parent. */
function signalPostgres(postgres, signal) {
  const parent = postgres.pid()
  process.kill(parent, 'SIGSTOP')
  const children = execFileSync('ps', ['-o', 'pid=', '--ppid', String(parent)], { encoding: 'utf8' })
  for (const pid of [...children.match(/\d+/g), parent]) {
    try {
      process.kill(Number(pid), signal)
    } catch (error) {
      if (error.code !== 'ESRCH') throw error
    }
  }
}

async function withoutPostgres({ postgres }, meanwhile) {
  await postgres.pause()
  await meanwhile()
  await until('PostgreSQL starts', () =>
    postgres.resume().then(
      () => true,
      async () => void (await postgres.pause()),
    ),
  )
}

/** Faults that share nothing in `touches` may happen at once. One without it happens alone, and is timed. */
export const faults = {}

for (const [blow, strike] of Object.entries(blows)) {
  const timed = (findLeader) => ({
    async inject({ deployment, random, timeAnswer }) {
      const agent = random.pick(AGENTS)
      const leader = await findLeader(deployment, STREAMS[agent])
      await strike(leader, async () => {
        // A frozen ledger keeps its connection, so that nothing but the fence stops it when it wakes.
        const stops = (blow === 'freeze' && leader.relays?.map((relay) => relay.keepAlive())) || []
        await timeAnswer(agent)
          .then(() => sleep(500))
          .finally(() => stops.forEach((stop) => stop()))
      })
    },
  })
  faults[`${blow}-active-ledger`] = timed((deployment, stream) => deployment.ledgerLeading(stream))
  if (blow !== 'stop') faults[`${blow}-stream-leader`] = timed((deployment, stream) => deployment.nodeLeading(stream))
  faults[`${blow}-nats`] = {
    touches: ['nats'],
    inject: ({ deployment, random }) => strike(random.pick(deployment.nodes), () => pause(random, 6000)),
  }
  for (const service of serviceNames) {
    faults[`${blow}-${service}`] = {
      touches: [service],
      inject: ({ deployment, random }) => strike(random.pick(deployment.replicasOf(service)), () => pause(random)),
    }
  }
}

for (const [name, state] of Object.entries({ cut: 'cut', 'lose-acks': 'deaf' })) {
  faults[`${name}-service`] = {
    touches: ['service relays'],
    inject: ({ deployment, random }) => disturb(random.pick(deployment.services).relays, state, random),
  }
  faults[`${name}-ledger`] = {
    touches: ['service relays'],
    inject: ({ deployment, random }) =>
      disturb(random.pick(deployment.replicasOf('action-ledger')).relays, state, random),
  }
  faults[`${name}-clients`] = {
    touches: ['client relays'],
    inject: ({ clients, random }) => disturb(clients.relays[random.pick(LINKS)], state, random),
  }
}

async function skew(member, random) {
  member.impose({ skewMs: random.pick([-1, 1]) * random.pick([3000, 40_000, MAX_SKEW_MS]) })
  await pause(random, 6000)
  member.impose({ skewMs: 0 })
}

Object.assign(faults, {
  'skew-service': {
    touches: ['clocks'],
    inject: ({ deployment, random }) => skew(random.pick(deployment.services), random),
  },
  'skew-ledger': {
    touches: ['clocks'],
    inject: ({ deployment, random }) => skew(random.pick(deployment.replicasOf('action-ledger')), random),
  },
  'stop-postgres': {
    touches: ['postgres'],
    inject: ({ deployment, random }) =>
      withoutPostgres(deployment, () => Promise.all([deployment.postgres.saveCopy(), pause(random)])),
  },
  'kill-postgres': {
    touches: ['postgres'],
    async inject({ deployment, random }) {
      signalPostgres(deployment.postgres, 'SIGKILL')
      await withoutPostgres(deployment, () => pause(random))
    },
  },
  'freeze-postgres': {
    touches: ['postgres'],
    async inject({ deployment, random }) {
      signalPostgres(deployment.postgres, 'SIGSTOP')
      await pause(random)
      signalPostgres(deployment.postgres, 'SIGCONT')
    },
  },
  /** The copy is from the last `stop-postgres`, or from before the first action. */
  'restore-postgres': {
    touches: ['postgres'],
    inject: ({ deployment }) => withoutPostgres(deployment, () => deployment.postgres.restoreCopy()),
  },
  /** The account's limit drops below what it has stored. It lasts until a ledger has been refused an append. */
  'exhaust-storage': {
    touches: ['nats', 'action-ledger', 'postgres', 'service relays'],
    async inject({ deployment, random }) {
      const limit = (limits) => {
        deployment.writeNatsConfigs(limits)
        for (const node of deployment.nodes) node.signal('SIGHUP')
      }
      const ledgers = deployment.replicasOf('action-ledger')
      for (const ledger of ledgers) ledger.said = ''
      limit({ max_file: 1024 })
      await until('the storage is full', () => ledgers.some(({ said }) => /append.*resource/.test(said)))
      await pause(random, 2000)
      limit()
    },
  },
})

/** Rounds of faults that happen together. Every kind comes once before any comes again. */
export function planRounds(seed, count, kinds = Object.keys(faults)) {
  const random = new Random(seed, 'rounds')
  const rounds = []
  for (let left = count; left > 0; left -= kinds.length) {
    const dealt = []
    for (const kind of random.shuffled(kinds).slice(0, left)) {
      const { touches } = faults[kind]
      const fits = (other) => faults[other].touches?.every((part) => !touches.includes(part))
      const round = touches && dealt.find((round) => round.length < 4 && round.every(fits))
      if (round) round.push(kind)
      else dealt.push([kind])
    }
    rounds.push(...dealt)
  }
  return rounds
}
