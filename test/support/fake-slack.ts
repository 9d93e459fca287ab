import { createHmac, randomUUID } from 'node:crypto'
import { EventEmitter, once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { WebSocketServer } from 'ws'
import { ApiError, methodsOf, scopesFor, TEAM } from './fake-slack-api.js'
import { buttonsOf, shown } from './fake-slack-blocks.js'
import { eventually } from './gate.js'

export { buttonsOf, pings, shown } from './fake-slack-blocks.js'

export const ALL_SCOPES = [...new Set(Object.values(scopesFor).flatMap((needs) => needs({})))]

async function listen(server, port = 0) {
  await once(server.listen(port, '127.0.0.1'), 'listening')
  return server.address().port
}

/**
 * A workspace with the app installed: the Web API with its tokens, scopes, block limits and 429s, and people who click,
 * by Socket Mode or by signed HTTP. It emits `message` for each post.
 *
 *     const slack = await FakeSlack.start({ mode: 'http' })
 *     const gate = await TestGate.start(refundConfig(`channels: { slack: ${slack.source({ channel: '#approvals' })} }`))
 *     await slack.approve(await slack.card(actionId), 'UDANA')
 */
export class FakeSlack extends EventEmitter {
  botToken = `xoxb-${randomUUID()}`
  appToken = `xapp-${randomUUID()}`
  signingSecret = randomUUID()
  scopes = [...ALL_SCOPES]
  /** `socket` or `http`. */
  mode = 'socket'
  /** Posts a second in each conversation, and how many may come at once. The real figures are about 1 and a few. */
  rate = 100
  burst = 300
  /** How long an ack or a `trigger_id` may take. Slack allows 3 s, which a busy test machine cannot promise. */
  patienceMs = 20_000
  /** By method: `(args, proceed) => answer`, in place of the usual answer. A number is an HTTP status. */
  intercept = {}

  users = new Map()
  channels = [
    { id: 'C0GENERAL', name: 'general', is_member: true },
    { id: 'C0APPROVE', name: 'approvals', is_member: true },
    { id: 'G0PRIVATE', name: 'private', is_member: true },
    { id: 'C0OUTSIDE', name: 'uninvited', is_member: false },
  ]
  messages = []
  ephemerals = []
  /** Each call's `method`, `status` and `error`. */
  calls = []
  views = new Map()
  triggers = new Map()
  buckets = new Map()
  methods = methodsOf(this)
  server = createServer((request, response) => this.serve(request, response).catch(() => response.destroy()))
  sockets = new WebSocketServer({ server: this.server, path: '/link' })
  url = ''
  brokerPort = 0
  lastMicros = 0

  /** `UDANA`, `UOMAR`, `ULEE` and `USAM` are members, with addresses such as dana@example.com. */
  static async start(options = {}) {
    const slack = Object.assign(new this(), options).setMaxListeners(0)
    for (const name of ['dana', 'omar', 'lee', 'sam']) slack.addUser(name)
    slack.sockets.on('connection', (socket) => {
      socket.on('error', () => {}).on('message', (data) => slack.emit(JSON.parse(data).envelope_id))
      socket.send(JSON.stringify({ type: 'hello' }))
    })
    await slack.resume()
    const probe = createServer()
    slack.brokerPort = await listen(probe)
    await once(probe.close(), 'close')
    return slack
  }

  /** Drops every connection, and refuses new ones until `resume`. */
  async stop() {
    for (const socket of this.sockets.clients) socket.terminate()
    const closed = new Promise((resolve) => this.server.close(resolve))
    this.server.closeAllConnections()
    await closed
  }

  async resume() {
    this.url = `http://127.0.0.1:${await listen(this.server, this.url ? Number(new URL(this.url).port) : 0)}`
  }

  /** The source of `channels.slack` for this workspace. */
  source(more = {}) {
    const { botToken, appToken, signingSecret, brokerPort: port } = this
    const clicks = this.mode === 'socket' ? { appToken } : { signingSecret, port }
    return JSON.stringify({ botToken, ...clicks, apiUrl: `${this.url}/api/`, messagesPerSecond: this.rate, ...more })
  }

  addUser(name, more = {}) {
    const id = `U${name.toUpperCase()}`
    this.users.set(id, { id, team_id: TEAM, profile: { email: `${name}@example.com` }, ...more })
    return id
  }

  add(content) {
    this.lastMicros = Math.max(this.lastMicros + 1, Date.now() * 1000)
    const message = { ...content, ts: String(this.lastMicros).replace(/\d{6}$/, '.$&') }
    this.messages.push(message)
    this.emit('message', message)
    return message
  }

  /** The cards for an action, without reminders. Each changes as the app updates it. */
  cardsOf(actionId) {
    return this.messages.filter((each) => !each.thread_ts && each.metadata?.event_payload.key.startsWith(actionId))
  }

  card(actionId) {
    return eventually(() => this.cardsOf(actionId)[0])
  }

  /** Waits for the next thing that only this user is shown, and gives its words. */
  async told(user) {
    const notice = await eventually(() => this.ephemerals.find((each) => each.user === user))
    this.ephemerals.splice(this.ephemerals.indexOf(notice), 1)
    return shown(notice)
  }

  /** Resolves with 200 once the app has acknowledged the click. */
  approve(card, user) {
    return this.send(this.clickOn(card, user, 'Approve'))
  }

  async deny(card, user, reason = null) {
    await this.send(this.clickOn(card, user, 'Deny'))
    const view = await eventually(() => this.views.get(user))
    this.views.delete(user)
    const [{ block_id: block, element }] = view.blocks
    const state = { values: { [block]: { [element.action_id]: { type: element.type, value: reason } } } }
    return this.send(this.interaction('view_submission', user, { view: { ...view, state } }))
  }

  clickOn(card, user, label) {
    const button = buttonsOf(card).find((each) => each.text.text === label)
    if (!button) throw new Error(`The card has no ${label} button:\n${shown(card)}`)
    return this.interaction('block_actions', user, {
      channel: { id: card.channel },
      container: { type: 'message', channel_id: card.channel, message_ts: card.ts },
      message: card,
      actions: [{ ...button, block_id: 'b', action_ts: `${Date.now() / 1000}` }],
    })
  }

  interaction(type, user, more) {
    const trigger = randomUUID()
    this.triggers.set(trigger, { user, at: Date.now() })
    const from = { id: user, team_id: this.users.get(user)?.team_id }
    return structuredClone({ type, user: from, team: { id: TEAM }, api_app_id: 'AAPP', trigger_id: trigger, ...more })
  }

  /** Sends an interaction once, when the app is listening. By HTTP, `secret` and `ageS` change how it is signed. */
  async send(payload, { secret = this.signingSecret, ageS = 0 } = {}) {
    if (this.mode === 'socket') {
      const open = await eventually(() => this.sockets.clients.size > 0 && [...this.sockets.clients])
      const id = randomUUID()
      const envelope = { type: 'interactive', envelope_id: id, payload, accepts_response_payload: true }
      open[this.calls.length % open.length].send(JSON.stringify(envelope))
      return once(this, id, { signal: AbortSignal.timeout(this.patienceMs) }).then(() => 200)
    }
    const url = `http://127.0.0.1:${this.brokerPort}/slack/events`
    const post = (body, headers = {}) =>
      fetch(url, {
        method: 'POST',
        headers: { 'content-type': 'application/x-www-form-urlencoded', ...headers },
        body,
        signal: AbortSignal.timeout(this.patienceMs),
      })
    await eventually(async () => (await post('ssl_check=1')).ok)
    const body = new URLSearchParams({ payload: JSON.stringify(payload) }).toString()
    const time = Math.floor(Date.now() / 1000) - ageS
    const signature = `v0=${createHmac('sha256', secret).update(`v0:${time}:${body}`).digest('hex')}`
    return (await post(body, { 'x-slack-request-timestamp': `${time}`, 'x-slack-signature': signature })).status
  }

  async serve(request, response) {
    const method = request.url.replace('/api/', '')
    const args = Object.fromEntries(new URLSearchParams(await text(request)))
    const proceed = () => this.answer(method, args, request.headers.authorization)
    const answer = await (this.intercept[method] ? this.intercept[method](args, proceed) : proceed())
    const status = typeof answer === 'number' ? answer : 200
    this.calls.push({ method, status, error: answer.error })
    const headers = { 'content-type': 'application/json', 'x-oauth-scopes': this.scopes.join(',') }
    response.writeHead(status, status === 429 ? { 'retry-after': '1' } : headers)
    response.end(status === 200 ? JSON.stringify(answer) : '')
  }

  answer(method, args, authorization) {
    const token = method === 'apps.connections.open' ? this.appToken : this.botToken
    if (!this.methods[method]) return { ok: false, error: 'unknown_method' }
    if (authorization !== `Bearer ${token}`) return { ok: false, error: 'invalid_auth' }
    if (!scopesFor[method](args).every((scope) => this.scopes.includes(scope)))
      return { ok: false, error: 'missing_scope' }
    if (!this.spend(method === 'chat.postMessage' ? args.channel : method)) return 429
    try {
      return { ok: true, ...this.methods[method](args) }
    } catch (error) {
      if (error instanceof ApiError) return { ok: false, error: error.message }
      throw error
    }
  }

  spend(name) {
    const now = Date.now()
    const { left, at } = this.buckets.get(name) ?? { left: this.burst, at: now }
    const available = Math.min(this.burst, left + ((now - at) / 1000) * this.rate)
    if (available >= 1) this.buckets.set(name, { left: available - 1, at: now })
    return available >= 1
  }
}
