import { connect as connectNats } from 'nats'
import { Gate, openSession } from '#client'
import { eventSubject } from '#protocol'
import { STREAMS } from './deployment.mjs'
import { until } from './until.mjs'

export const LINKS = ['nats', 'http']

/** The least that an answer says of its action's status. */
function statusIn(op, { status, hosted, execution } = {}) {
  if (op === 'execute' || execution) return 'executing'
  if (status === 'ready') return 'capability_issued'
  // To whoever plans it, a hosted action is executing from the moment that it may run.
  return hosted && status === 'executing' && op === 'prepare' ? 'approved' : status
}

/** The agents and approvers, each on both links, and the history of everything that they asked and were told. */
export class Clients {
  /** `{ op, key?, actionId?, said?, from, to }`, with the answer's `status` or the `error`'s code. */
  history = []
  /** The keys of the requests that the gate has acknowledged. */
  planned = new Set()
  /** The ways in that a fault can cut, by link. */
  relays = {}
  sessions = {}
  publishers = {}

  constructor(deployment) {
    this.deployment = deployment
  }

  async connect() {
    const { deployment } = this
    const ways = { nats: await deployment.relaysToNats(), http: await deployment.relaysToGateways() }
    const open = async (role, name, link, url, timeoutMs) => {
      const token = deployment.token(role, name)
      const session = await until(`${name} can log in`, () => openSession({ url, token, timeoutMs }))
      this.sessions[`${name} ${link}`] = this.recorded(session)
    }
    for (const link of LINKS) {
      this.relays[link] = ways[link].relays
      for (const name of Object.keys(STREAMS)) await open('agent', name, link, ways[link].url)
      for (const name of ['dana', 'omar']) await open('approver', name, link, ways[link].url)
    }
    for (const name of Object.keys(STREAMS)) {
      await open('agent', name, 'direct', deployment.natsUrl, 60_000)
      const login = { user: name, pass: deployment.token('agent', name), inboxPrefix: `_INBOX_${name}` }
      const retries = {
        maxReconnectAttempts: -1,
        reconnectTimeWait: 200,
        ignoreAuthErrorAbort: true,
        pingInterval: 1000,
        timeout: 4000,
      }
      this.publishers[name] = await until(`${name} can log in`, () =>
        connectNats({ servers: ways.nats.url.split(','), ...login, ...retries }),
      )
    }
  }

  as(name, link) {
    return new Gate(this.sessions[`${name} ${link}`])
  }

  /** A plain CloudEvent, with no SDK. */
  publish(name, { idempotencyKey: id, ...data }) {
    const event = JSON.stringify({ specversion: '1.0', type: 'action.planned', source: name, id, data })
    const publishing = this.publishers[name].jetstream().publish(eventSubject({ role: 'agent', name }), event)
    return this.record({ op: 'event', key: data.resource }, () =>
      publishing.catch(() => Promise.reject({ code: 'unavailable' })),
    )
  }

  recorded(session) {
    const call = session.call.bind(session)
    session.call = (op, request, ...rest) => {
      const { resource: key, actionId, decision, status } = request
      return this.record({ op, key, actionId, said: decision ?? status }, () => call(op, request, ...rest))
    }
    return session
  }

  async record(entry, send) {
    this.history.push(Object.assign(entry, { from: performance.now() }))
    try {
      const answer = await send()
      const status = statusIn(entry.op, answer)
      Object.assign(entry, {
        to: performance.now(),
        actionId: (answer?.execution ?? answer)?.actionId ?? entry.actionId,
        status,
      })
      if (entry.key) this.planned.add(entry.key)
      return answer
    } catch (error) {
      const { code = String(error), actionId = entry.actionId, actionStatus: status } = error
      Object.assign(entry, { to: performance.now(), error: code, actionId, status })
      throw error
    }
  }

  async close() {
    await Promise.all([...Object.values(this.sessions), ...Object.values(this.publishers)].map((one) => one.close()))
  }
}
