import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { refundConfig } from '../support/gate.js'
import { SeparateGate } from '../support/separate.js'
import { linkFor, send } from './helpers.js'

const publicUrl = 'https://gate.example'
let gate, first, second

/** Signing in and out needs only gateways and NATS. */
beforeAll(async () => {
  gate = new SeparateGate()
  gate.configure(refundConfig(`publicUrl: '${publicUrl}'`))
  await gate.setUp()
  await gate.startService('action-ledger')
  const start = async () => ((gate.url = ''), await gate.startService('gateway'), gate.url)
  first = await start()
  second = await start()
})
afterAll(() => gate?.dispose())

test('single use and sign-out hold across two gateways, and behind https the cookie is bound to its host', async () => {
  const [fields, headers] = [new URL(linkFor(gate, 'dana')).searchParams, { origin: publicUrl }]
  const answers = await Promise.all(
    [first, second].map((url) => send(`${url}/inbox/sign-in/link`, { fields, headers })),
  )
  expect(answers.map(({ status }) => status).sort()).toEqual([303, 403])
  const { cookie, headers: given } = answers.find(({ status }) => status === 303)
  expect(given.get('set-cookie')).toMatch(/^__Host-.*; Path=\/; Secure; HttpOnly; SameSite=Lax$/)

  const [, csrf] = /name="csrf" value="([\w-]+)"/.exec((await send(`${first}/inbox`, { cookie })).text)
  expect((await send(`${second}/inbox/sign-out`, { cookie, fields: { csrf }, headers })).status).toBe(303)
  expect((await send(`${first}/inbox`, { cookie })).location).toMatch(/^\/inbox\/sign-in/)
})
