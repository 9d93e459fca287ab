import { setTimeout as sleep } from 'node:timers/promises'
import { LINKS } from './clients.mjs'
import { STREAMS } from './deployment.mjs'
import { Random } from './random.mjs'

const WORKERS = 200
const APPROVE = { decision: 'approved' }
const DENY = { decision: 'denied' }

/** What becomes of one action. Any step may fail, and then the story ends there, as it would for an agent that died. */
const stories = {
  allowed: { weight: 30, effect: 'allow', tell: ({ agent, request, tool }) => agent().run(request, tool) },
  refused: { weight: 4, effect: 'deny', tell: ({ agent, request, tool }) => agent().run(request, tool) },
  retried: {
    weight: 10,
    effect: 'allow',
    async tell({ agent, request, tool }) {
      await Promise.allSettled(LINKS.map((link) => agent(link).run(request, tool)))
      await agent().run(request, tool)
    },
  },
  approved: {
    weight: 12,
    async tell({ agent, plan, vote, request, tool }) {
      const actionId = await plan()
      await vote(actionId, APPROVE)
      const { capability } = await agent().resumeAction(actionId)
      if (capability) await agent().executeCapability(capability, request.input, tool)
    },
  },
  raced: {
    weight: 8,
    async tell({ agent, plan, vote, tool }) {
      const actionId = await plan()
      await vote(actionId, APPROVE)
      await Promise.allSettled(LINKS.map((link) => agent(link).continueAction(actionId, tool)))
      await agent().getAction(actionId)
    },
  },
  denied: {
    weight: 4,
    async tell({ agent, plan, vote, tool }) {
      const actionId = await plan()
      await Promise.allSettled([vote(actionId, DENY), agent().continueAction(actionId, tool)])
      await agent().continueAction(actionId, tool)
    },
  },
  disputed: {
    weight: 3,
    async tell({ agent, plan, vote, tool }) {
      const actionId = await plan()
      await Promise.allSettled([vote(actionId, APPROVE, 'dana'), vote(actionId, DENY, 'omar')])
      await agent().continueAction(actionId, tool)
    },
  },
  cancelled: {
    weight: 4,
    async tell({ agent, plan, vote, tool }) {
      const actionId = await plan()
      await vote(actionId, APPROVE)
      await Promise.allSettled([agent().cancelAction(actionId), agent().continueAction(actionId, tool)])
    },
  },
  swapped: {
    weight: 2,
    async tell({ agent, plan, vote, request, tool }) {
      const actionId = await plan()
      await vote(actionId, APPROVE)
      const input = { ...request.input, amount: 0 }
      await agent()
        .continueAction(actionId, tool, { input })
        .catch(() => {})
      await agent().continueAction(actionId, tool)
    },
  },
  expiring: {
    weight: 3,
    more: { expiresInMs: 300 },
    async tell({ agent, plan, vote, tool, random }) {
      const actionId = await plan()
      await sleep(random.between(0, 400))
      await vote(actionId, APPROVE)
      await agent().continueAction(actionId, tool)
    },
  },
  parked: {
    weight: 4,
    /** It finishes an action that was parked long ago, and so before other faults. */
    async tell({ agent, plan, vote, tool, parked }) {
      const actionId = await plan()
      if (parked.push(() => vote(actionId, APPROVE).then(() => agent().continueAction(actionId, tool))) > 100)
        await parked.shift()()
    },
  },
  hosted: { weight: 6, effect: 'allow', more: { tool: 'hosted' }, tell: ({ plan }) => plan() },
  hostedApproved: {
    weight: 4,
    more: { tool: 'hosted' },
    async tell({ agent, plan, vote }) {
      const actionId = await plan()
      await vote(actionId, APPROVE)
      await agent().waitForResult(actionId, { timeoutMs: 2000 })
    },
  },
  published: { weight: 4, effect: 'allow', more: { tool: 'hosted' }, tell: ({ publish }) => publish() },
  publishedTwice: {
    weight: 2,
    async tell({ agent, publish, plan, vote, tool }) {
      await Promise.allSettled([publish(), publish()])
      const actionId = await plan()
      await vote(actionId, APPROVE)
      await agent().continueAction(actionId, tool)
    },
  },
}
const deck = Object.values(stories).flatMap((story) => Array(story.weight).fill(story))

/** Keeps actions coming, at most `rate` a second. */
export class Load {
  /** By key. Each action's key is its `resource`, which its receipts show. */
  requests = new Map()
  /** What the agents' own tools did. Hosted tools write theirs to a file. */
  effects = []
  parked = []
  count = 0
  nextAt = 0

  constructor(clients, seed, rate) {
    Object.assign(this, { clients, seed, rate })
  }

  tool = ({ actionId, resource: key, input }) => void this.effects.push({ actionId, key, input })

  start() {
    this.isStopping = false
    this.isPaced = true
    this.workers = Array.from({ length: WORKERS }, async () => {
      while (!this.isStopping) {
        this.nextAt = Math.max(this.nextAt, performance.now()) + (this.isPaced ? 1000 / this.rate : 0)
        await sleep(this.nextAt - performance.now())
        if (!this.isStopping) await this.act(`k${this.count++}`)
      }
    })
  }

  async stop() {
    this.isStopping = true
    await Promise.all(this.workers ?? [])
  }

  request(name, key, input, more) {
    this.requests.set(key, { agent: name, input, isHosted: more?.tool === 'hosted' })
    return { tool: 'local', input, user: 'sam', resource: key, idempotencyKey: key, ...more }
  }

  /** An action that policy denies, which needs a commit and nothing more. */
  probe(name) {
    const key = `probe${this.requests.size}`
    return this.clients.as(name, 'direct').prepareAction(this.request(name, key, { effect: 'deny' }))
  }

  async act(key) {
    const { clients, tool, parked } = this
    const random = new Random(this.seed, key)
    const { effect = 'ask', more, tell } = random.pick(deck)
    const name = random.pick(Object.keys(STREAMS))
    const request = this.request(name, key, { effect, key, amount: random.between(1, 9999) }, more)
    // Without a key, only the call's id keeps the SDK's own repeats from making a second action.
    if (tell === stories.allowed.tell && random.between(0, 1)) delete request.idempotencyKey
    const agent = (link = random.pick(LINKS)) => clients.as(name, link)
    const plan = async () => (await agent().prepareAction(request)).actionId
    const vote = (actionId, ballot, approver = 'dana') =>
      clients.as(approver, random.pick(LINKS)).resolveActionApproval(actionId, ballot)
    const publish = () => clients.publish(name, request)
    await tell({ agent, plan, vote, publish, request, tool, random, parked }).catch((error) => {
      // The history has every refusal, and the checker judges them.
      if (typeof error.code !== 'string') throw error
    })
  }
}
