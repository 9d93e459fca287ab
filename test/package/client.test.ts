import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { startTestGate } from 'holdpoint/testing'
import { output, ROOT } from './processes.js'

const project = mkdtempSync(join(tmpdir(), 'holdpoint-client-'))
const node = (...args) => output(project, [process.execPath, ...args])
let gate

async function install() {
  writeFileSync(join(project, 'package.json'), '{ "private": true }')
  const tarball = (await node(join(ROOT, 'deploy/pack-client.mjs'))).trim()
  await output(project, ['npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', tarball])
}

beforeAll(async () => {
  await install()
  gate = await startTestGate({ config: join(ROOT, 'test/adapters/holdpoint.config.ts') })
}, 300_000)

afterAll(async () => {
  await gate?.stop()
  rmSync(project, { recursive: true, force: true })
})

test('it installs in under 5 MB, with no server and no framework', () => {
  const files = readdirSync(join(project, 'node_modules'), { recursive: true, encoding: 'utf8' })
  const bytes = files.reduce((sum, file) => sum + statSync(join(project, 'node_modules', file)).size, 0)
  expect(bytes).toBeLessThan(5_000_000)
  expect(
    files.filter((file) =>
      /^(@nestjs|@langchain|@mastra|@openai|ai)\/|dist\/(services|libs\/(keys|config))/.test(file),
    ),
  ).toEqual([])
})

test('over HTTP it needs only web standards', async () => {
  const options = JSON.stringify({ url: gate.url, token: gate.token('agent', 'bot') })
  expect(
    await node(
      '--experimental-vm-modules',
      '--experimental-import-meta-resolve',
      join(ROOT, 'test/package/client-web.mjs'),
      options,
    ),
  ).toBe('ran\n')
})

test('it has what it loads on demand, and works over NATS', async () => {
  const script = `
    const { connect } = await import('@holdpoint/client')
    await import('./node_modules/@holdpoint/client/dist/libs/checkpoints/index.js')
    const gate = await connect(${JSON.stringify({ url: gate.natsUrl, token: gate.token('agent', 'bot') })})
    console.log(await gate.run({ tool: 'free', input: {}, user: 'sam' }, () => 'ran'))
    const { status } = await gate.handler({}, { secret: 'whsec_' + 'a'.repeat(32) })(new Request(${JSON.stringify(gate.url)}))
    console.log(status)
    await gate.close()`
  expect(await node('--input-type=module', '-e', script)).toBe('ran\n401\n')
})

test('a test gate that cannot start says why', async () => {
  await expect(startTestGate({ config: join(project, 'absent.ts') })).rejects.toThrow(/did not start.*absent\.ts/s)
})
