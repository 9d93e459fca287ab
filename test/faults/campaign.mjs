import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import pLimit from 'p-limit'
import { check } from './checker.mjs'
import { Clients } from './clients.mjs'
import { Deployment, STREAMS } from './deployment.mjs'
import { dropReadModel, dueJobs, hostedEffects, LogTail, readLogs, readModelOf } from './evidence.mjs'
import { faults, MAX_SKEW_MS } from './faults.mjs'
import { Load } from './load.mjs'
import { Random } from './random.mjs'
import { Stalled, until } from './until.mjs'

/** A deployment under load, the faults that it has been through, and the verdict. */
export class Campaign {
  deployment = new Deployment()
  clients = new Clients(this.deployment)
  /** The kind of each fault so far. */
  injected = []
  /** By kind of fault, how long a call that was sent as it struck waited for its answer. */
  waitsMs = {}

  constructor({ seed, rate, say = () => {} }) {
    Object.assign(this, { seed, say, load: new Load(this.clients, seed, rate) })
  }

  async start(startPostgres) {
    const { deployment } = this
    await deployment.start(startPostgres)
    await deployment.postgres.pause()
    await deployment.postgres.saveCopy()
    await deployment.postgres.resume()
    await this.clients.connect()
    await this.recover()
    this.load.start()
  }

  /** The gate answers on each stream, and the cluster could stand another fault. */
  async recover() {
    await this.deployment.untilHealthy()
    await Promise.all(Object.keys(STREAMS).map((agent) => this.answer(agent)))
  }

  answer(agent) {
    return until(`the gate answers ${agent}`, () => this.load.probe(agent))
  }

  async inject(round) {
    const { deployment, clients } = this
    this.say(`${this.injected.length} faults, ${clients.planned.size} actions. Now ${round.join(', ')}`)
    const injections = round.map(async (kind) => {
      const random = new Random(this.seed, 'fault', this.injected.push(kind))
      const timeAnswer = async (agent) => {
        const from = performance.now()
        await this.answer(agent)
        ;(this.waitsMs[kind] ??= []).push(performance.now() - from)
        this.say(`  answered after ${Math.round(this.waitsMs[kind].at(-1))} ms`)
      }
      await sleep(random.between(300, 1000))
      await faults[kind].inject({ deployment, clients, random, timeAnswer })
    })
    await Promise.allSettled(injections)
    await Promise.all(injections)
  }

  /** Runs the load at full speed up to this many actions, so that they are spread among the faults. */
  async reach(actions) {
    this.load.isPaced = false
    for (let planned; (planned = this.clients.planned.size) < actions;)
      await until('actions are planned', () => this.clients.planned.size > planned)
    this.load.isPaced = true
  }

  async run(rounds, actions) {
    let readModels
    const violations = []
    try {
      for (const [index, round] of rounds.entries()) {
        await this.reach((actions * index) / rounds.length)
        await this.inject(round)
        await this.recover()
      }
      await this.reach(actions)
      await this.load.stop()
      await this.finishOpenActions()
      this.say('Rebuilding the read model')
      readModels = { live: await readModelOf(this.deployment) }
      await dropReadModel(this.deployment)
      readModels.rebuilt = await readModelOf(this.deployment)
    } catch (error) {
      if (!(error instanceof Stalled)) throw error
      violations.push({ kind: 'stalled', detail: error.message })
    }
    return this.judge(readModels?.rebuilt && readModels, violations)
  }

  /** Freezes the active ledger, with the fence taken out of both, until the log shows what that allows. */
  async runWithoutFence() {
    for (const ledger of this.deployment.replicasOf('action-ledger')) ledger.impose({ hasFence: false })
    const isBroken = async () => !(await readLogs(this.deployment)).verification.ok
    for (let tries = 0; tries < 5; tries++) {
      await this.inject(['freeze-active-ledger'])
      // Once the chain is broken no ledger takes over again, so the one that woke is given ample time.
      if (await until('the chain breaks', isBroken, 10_000).catch(() => false)) break
    }
    return this.judge()
  }

  /** Whatever the faults left open must still be able to end: by a decision and a run, or by its deadline. */
  async finishOpenActions() {
    const { deployment, clients, load } = this
    // Past every deadline that a ledger set while its clock was ahead.
    for (const service of deployment.services) service.impose({ skewMs: MAX_SKEW_MS + 30_000 })
    const tail = new LogTail(deployment)
    const limit = pLimit(100)
    const finish = async ([actionId, { key, statuses, changedAt }]) => {
      const { agent, isHosted } = load.requests.get(key)
      // A ledger whose clock was ahead made it due in the future, and its timer does not jump with the clock.
      if (isHosted && Date.parse(changedAt) > Date.now()) await clients.as(agent, 'nats').resumeAction(actionId)
      if (statuses.at(-1) === 'pending_approval')
        await clients.as('dana', 'nats').resolveActionApproval(actionId, { decision: 'approved' })
      if (statuses.at(-1) !== 'executing' && !isHosted)
        await clients.as(agent, 'nats').continueAction(actionId, load.tool)
    }
    this.say(`Finishing ${(await tail.catchUp()).open().length} open actions`)
    const isQuiet = async () => {
      const events = (await deployment.streamsOn(deployment.nodes[0])).filter(({ name }) => /^HP_EVENTS/.test(name))
      const open = (await tail.catchUp()).open()
      await Promise.allSettled(open.map((action) => limit(finish, action)))
      return open.length === 0 && events.every(({ state }) => state.messages === 0) && (await dueJobs(deployment)) === 0
    }
    // The checker names whatever is left.
    await until('every action has ended', isQuiet).catch((error) => this.say(error.message))
  }

  async judge(readModels, found = []) {
    const { deployment, clients, load } = this
    load.isStopping = true
    // Taken before the log is read, so that the log must have everything in them.
    const history = clients.history.map((entry) => ({ ...entry }))
    const effects = [...load.effects, ...hostedEffects(deployment)]
    const { story, verification } = await readLogs(deployment)
    const crashes = deployment.members.flatMap(({ name, crashes }) =>
      crashes.map((said) => ({ kind: 'crashed', detail: `${name}: ${said}` })),
    )
    const evidence = { requests: load.requests, history, effects, story, verification, readModels }
    const violations = [...found, ...crashes, ...check(evidence)]
    if (violations.length > 0) {
      const lines = [...violations, ...history].map((entry) => JSON.stringify(entry))
      writeFileSync(join(deployment.folder, 'history.jsonl'), `${lines.join('\n')}\n`)
    }
    return { ...evidence, violations, injected: this.injected, waitsMs: this.waitsMs }
  }

  async stop(options) {
    this.load.isStopping = true
    await this.clients.close()
    await this.deployment.stop(options)
  }
}
