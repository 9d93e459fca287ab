// How one agent fares while another floods the gate and heeds no refusal. See docs/overload.md.
import { execFileSync, fork } from 'node:child_process'
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { connect as connectNats } from 'nats'
import { BenchGate, request } from './gate.mjs'

const { values: options } = parseArgs({
  options: {
    seconds: { type: 'string', default: '10' },
    'mb-per-second': { type: 'string', default: '10' },
    floods: { type: 'string', default: 'none,calls,lists,http,events,large-events' },
  },
})
const [seconds, megabytes] = [options.seconds, options['mb-per-second']].map(Number)

let count = 0
const packOf = (data) => `[${Array.from({ length: 1000 }, () => `{"id":"c${count++}","data":${data}}`).join()}]`
const eventOf = (data) =>
  `{"specversion":"1.0","type":"action.planned","source":"flood","id":"e${count++}","data":${data}}`

/** Runs in a process of its own, until it is killed. */
async function flood({ kind, url, natsUrl, token }) {
  const nats = await connectNats({ servers: natsUrl, user: 'woken', pass: token })
  const data = JSON.stringify(request('refund.small', kind === 'large-events' ? 3_000_000 : 200))
  const publish = (subject, text) => (nats.publish(`holdpoint.agent.woken.${subject}`, text), text.length)
  const post = (body) => {
    fetch(`${url}/v1/calls/prepare`, { method: 'POST', headers: { authorization: `Bearer ${token}` }, body })
      .then((response) => response.arrayBuffer())
      .catch(() => {})
    return body.length
  }
  const event = () => publish('events.action.planned', eventOf(data))
  const send = {
    none: () => Infinity,
    calls: () => publish('calls.prepare.flood', packOf(data)),
    lists: () => publish('calls.list.flood', packOf('{"limit":500}')),
    http: () => post(packOf(data)),
    events: event,
    'large-events': event,
  }[kind]
  for (let sent = 0, start = performance.now(); ; await sleep(10))
    while (sent < ((performance.now() - start) * megabytes * 2 ** 20) / 1000) sent += send()
}

async function measure(kind) {
  const gate = new BenchGate()
  let flooder
  try {
    await gate.up()
    const agent = await gate.connect('agent', 'bench', kind === 'http' ? 'http' : 'nats')
    const token = execFileSync(process.execPath, [...gate.cli, 'token', 'agent', 'woken'], { encoding: 'utf8' }).trim()
    const job = { kind, url: gate.url, natsUrl: gate.natsUrl, token }
    flooder = fork(fileURLToPath(import.meta.url), process.argv.slice(2))
    flooder.send(job)
    const call = () => (kind === 'lists' ? agent.listActions() : agent.run(request('refund.small'), () => 'ok'))
    const tries = []
    for (const end = performance.now() + seconds * 1000; performance.now() < end; await sleep(250)) {
      const start = performance.now()
      tries.push(
        call().then(
          () => Math.round(performance.now() - start),
          () => undefined,
        ),
      )
    }
    const times = (await Promise.all(tries)).filter((ms) => ms !== undefined).sort((a, b) => a - b)
    return {
      flood: kind,
      calls: tries.length,
      failed: tries.length - times.length,
      p50Ms: times[times.length >> 1],
      maxMs: times.at(-1),
    }
  } finally {
    flooder?.kill()
    await gate.dispose()
  }
}

if (process.send) await flood((await once(process, 'message'))[0])
else {
  // An outcome that goes unrecorded shows in the time that its call took.
  process.removeAllListeners('warning')
  for (const kind of options.floods.split(',')) console.log(JSON.stringify(await measure(kind)))
}
