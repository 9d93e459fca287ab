import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createSecureServer } from 'node:http2'
import { getCACertificates, setDefaultCACertificates } from 'node:tls'
import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { httpTool } from '#holdpoint'
import { wasNeverSent } from '#protocol'
import { certify } from '../deploy/servers.js'
import { output, ROOT } from '../package/processes.js'
import { eventually, refundConfig, TestGate } from '../support/gate.js'
import { call, refusalOf } from './helpers.js'

const gate = new TestGate()
const [servers, held] = [[], []]
let url, caFile

/** It offers HTTP/2, holds `/slow`, and drops the connection of `/crash`. Any other path is told its HTTP version. */
async function serve({ certFile, keyFile }) {
  const sockets = []
  const options = { cert: readFileSync(certFile), key: readFileSync(keyFile), ciphers: 'DEFAULT:@SECLEVEL=0' }
  const server = createSecureServer({ ...options, allowHTTP1: true }, ({ url, httpVersion, socket }, response) => {
    if (url === '/slow') held.push(response)
    else if (url === '/crash') sockets.find(({ remotePort }) => remotePort === socket.remotePort).destroy()
    else response.writeHead(400, { 'content-type': 'application/problem+json' }).end(problem(httpVersion))
  })
  server.on('connection', (socket) => sockets.push(socket))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  servers.push(() => (server.close(), sockets.forEach((socket) => socket.destroy())))
  return `https://127.0.0.1:${server.address().port}`
}

const problem = (version) => JSON.stringify({ code: 'invalid_request', status: 400, detail: `HTTP/${version}` })
const usual = getCACertificates()

beforeAll(async () => {
  const files = certify(gate.folder, 'bank')
  ;[url, caFile] = [await serve(files), files.caFile]
})
afterAll(async () => {
  setDefaultCACertificates(usual)
  for (const close of servers) close()
  await gate.dispose()
})

test("a connection that breaks leaves only its own call unknown, also beside a tool's own `fetch`", async () => {
  const tools = `tools: {
    'orders.pay': { execute: httpTool({ url: '${url}/{path}' }) },
    'orders.own': { execute: async () => (await fetch('${url}/slow', { method: 'POST' })).status },
  }`
  gate.env = { NODE_EXTRA_CA_CERTS: caFile }
  await gate.start(refundConfig(tools, `import { httpTool } from 'holdpoint'`))
  const bot = await gate.connect('agent', 'bot')
  const others = Promise.all([bot.runHosted(call('orders.pay', { path: 'slow' })), bot.runHosted(call('orders.own'))])
  await eventually(() => held.length === 2)
  const { actionId } = await refusalOf(bot.runHosted(call('orders.pay', { path: 'crash' })))
  expect(await bot.getAction(actionId)).toMatchObject({ status: 'unknown' })
  for (const response of held) response.end()
  expect(await others).toMatchObject([{ status: 200 }, 200])
})

test('the SDK keeps to HTTP/1.1 behind a proxy that offers more', async () => {
  const script = `await (await import('holdpoint')).connect().catch(({ message }) => console.log(message))`
  const env = { NODE_EXTRA_CA_CERTS: caFile, HOLDPOINT_URL: url, HOLDPOINT_TOKEN: gate.token('agent', 'bot') }
  expect(await output(ROOT, [process.execPath, '--input-type=module', '-e', script], env)).toBe('HTTP/1.1\n')
})

test('a certificate that is refused, as unknown or as too weak, means that nothing was sent', async () => {
  const weak = certify(gate.folder, 'weak', '127.0.0.1', ['rsa:1024'])
  setDefaultCACertificates([readFileSync(weak.caFile, 'utf8')])
  for (const origin of [url, await serve(weak)])
    expect(await refusalOf(httpTool({ url: origin })({ input: {}, actionId: 'a' }))).toMatchObject({ kind: 'passing' })
})

test.each([
  [{ code: 'EHOSTUNREACH', syscall: 'connect' }, true],
  [{ code: 'ECONNREFUSED', errors: [{ syscall: 'connect' }, { syscall: 'connect' }] }, true],
  [{ code: 'EHOSTUNREACH', syscall: 'read' }, false],
  [{ code: 'UND_ERR_SOCKET' }, false],
  [undefined, false],
])('that a request failed with %j proves that it never left: %s', (cause, isProof) => {
  expect(wasNeverSent(new TypeError('fetch failed', { cause }))).toBe(isProof)
})
