// Email and CIBA, against a real SMTP server and a real OpenID provider in this process.
import { randomUUID } from 'node:crypto'
import { support } from '../gate.mjs'
import { medianMs } from '../measure.mjs'
import { figure, ms, report, timeMs } from './report.mjs'
import { request, times, WideGate } from './wide-gate.mjs'

const BURST = 200

/** `expect(user, resolve)` passes on what reaches that user. Each request has a new one, so nobody is pushed too often. */
function timeChannel(channels, expect, approve) {
  return WideGate.use({ channels }, async (gate) => {
    const agent = await gate.connect('agent', 'bench')
    const announce = () => {
      const user = randomUUID()
      const arrival = new Promise((resolve) => expect(user, resolve))
      return Promise.all([agent.prepareAction(request('payment.send', {}, user)), arrival])
    }
    const decide = async (start) => {
      const [{ actionId }, push] = await announce()
      start()
      await Promise.all([approve(push), agent.waitForDecision(actionId)])
    }
    const decisionMs = approve && (await medianMs(decide, 1))
    const aloneMs = await medianMs((start) => (start(), announce()), 20)
    const before = gate.cpuMs()
    const burstMs = await timeMs(() => times(BURST, BURST, announce))
    return [
      ms(aloneMs),
      figure((BURST / burstMs) * 1000),
      ms((gate.cpuMs() - before) / BURST),
      decisionMs ? ms(decisionMs) : '',
    ]
  })
}

async function email() {
  const smtp = await (await support('smtp')).TestSmtp.start()
  const waiting = new Map()
  smtp.onMessage = (message) => waiting.get(message.recipients[0])(message)
  const channels = { email: { url: smtp.url, from: 'gate@example.com' } }
  return timeChannel(channels, (user, resolve) => waiting.set(`${user}@example.com`, resolve)).finally(() =>
    smtp.stop(),
  )
}

async function ciba() {
  const provider = await (await support('oidc-ciba')).TestCiba.start()
  return timeChannel(
    { ciba: JSON.parse(provider.settings()) },
    (user, resolve) => (provider.onRequest[user] = (_context, push) => resolve(push)),
    (push) => provider.approve(push),
  ).finally(() => provider.stop())
}

export async function channels() {
  report('Channels', [
    [
      '',
      'From the request to its message',
      `Messages a second, in a burst of ${BURST}`,
      'CPU for each',
      'From the answer to the decision',
    ],
    ['Email', ...(await email())],
    ['CIBA, polled once a second', ...(await ciba())],
  ])
}
