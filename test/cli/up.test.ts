import { once } from 'node:events'
import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals'
import { eventually, refund, refundConfig, TestGate } from '../support/gate.js'
import { failure, json, save } from './helpers.js'

// One folder goes through every mishap, and must still hold its pending action at the end.
const gate = new TestGate()
const up = ['up', '--port', '0']
let actionId

beforeAll(() => gate.configure(refundConfig()))
afterEach(() => gate.kill())
afterAll(() => gate.dispose())

const listen = async (port = 0) => {
  const server = createServer()
  await once(server.listen(port, '127.0.0.1'), 'listening')
  return server
}

async function expectCleanStop(signal) {
  await gate.signal(gate.process, signal)
  expect(gate.process.exitCode).toBe(0)
  expect(readdirSync(join(gate.data, 'run')).filter((name) => name.endsWith('.lock'))).toEqual([])
  expect(existsSync(join(gate.data, 'up.json'))).toBe(false)
}

test.each([
  ['SIGINT', 'format.json'],
  ['SIGTERM', 'nats.conf'],
])('%s stops the first start cleanly, once it has written %s', async (signal, file) => {
  gate.process = gate.spawn(up)
  let stderr = ''
  gate.process.stderr.on('data', (text) => (stderr += text))
  await eventually(() => existsSync(join(gate.data, file)), 80_000)
  await expectCleanStop(signal)
  expect(stderr).not.toMatch(/error/i)
})

test('a second `up` on the folder is refused, and SIGTERM stops the first and frees its ports', async () => {
  await gate.start()
  expect(await failure(gate, up, 'data_locked')).toContain(`process ${gate.process.pid}`)
  ;({ actionId } = (
    await gate.http('POST', '/v1/actions', { token: gate.token('agent', 'bot'), body: refund(200) })
  ).body)
  expect((await json(gate, ['pending'])).items).toHaveLength(1)

  await expectCleanStop('SIGTERM')
  for (const url of [gate.url, gate.natsUrl]) (await listen(Number(new URL(url).port))).close()
  await failure(gate, ['pending'], 'unavailable')
})

test.each(['--port', '--nats-port'])('a %s that is in use', async (option) => {
  const server = await listen()
  const port = String(server.address().port)
  try {
    expect(await failure(gate, [...up, '--nats-port', '0', option, port], 'port_in_use')).toContain(port)
  } finally {
    server.close()
  }
})

test('a nats-server that is too old', async () => {
  const old = save(gate, 'nats-server', '#!/bin/sh\necho "nats-server: v2.9.10"\n', { mode: 0o755 })
  const message = await failure(gate, [...up, '--json'], 'nats_too_old', { env: { HOLDPOINT_NATS_SERVER: old } })
  expect(message).toMatch(/2\.9\.10.*2\.10\.23/)
})

test('a missing key, and a wrong one', async () => {
  const [signing, jetStream] = ['signing.pem', 'jetstream.key'].map((name) => join(gate.data, 'keys', name))
  renameSync(signing, `${signing}.aside`)
  try {
    expect(await failure(gate, up, 'key_missing')).toContain('signing.pem')
  } finally {
    renameSync(`${signing}.aside`, signing)
  }
  const key = readFileSync(jetStream, 'utf8')
  writeFileSync(jetStream, 'ab'.repeat(32))
  try {
    expect(await failure(gate, up, 'key_mismatch')).toContain('jetstream.key')
  } finally {
    writeFileSync(jetStream, key.replace('\n', '\r\n'))
  }
})

test('after all that nothing is lost, and SIGINT stops it too', async () => {
  await gate.start()
  expect((await json(gate, ['pending'])).items).toMatchObject([{ actionId }])
  await expectCleanStop('SIGINT')
})
