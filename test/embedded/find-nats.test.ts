import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { dirname, join } from 'node:path'
import { beforeEach, expect, test } from '@jest/globals'
import { afterTest, setEnv, startHost, tempFolder } from './helpers.js'

const RELEASE = `nats-server-v2.10.29-${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`
const onDebian = existsSync('/etc/debian_version') && readFileSync('/etc/os-release', 'utf8').includes('ID=debian')
let cache: string
let served: Record<string, string | Buffer>

beforeEach(async () => {
  served = {}
  const server = createServer((request, response) => {
    const body = served[request.url!]
    response.writeHead(body ? 200 : 404, { connection: 'close' }).end(body)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  afterTest(() => server.close())
  const releases = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  setEnv({ XDG_CACHE_HOME: tempFolder(), HOLDPOINT_NATS_SERVER: '', HOLDPOINT_NATS_RELEASES: releases })
  cache = join(process.env.XDG_CACHE_HOME!, 'holdpoint')
})

function fakeServer(version: string, folder = tempFolder()): string {
  mkdirSync(folder, { recursive: true })
  writeFileSync(join(folder, 'nats-server'), `#!/bin/sh\necho "nats-server: v${version}"\n`, { mode: 0o755 })
  return join(folder, 'nats-server')
}

/** A folder for PATH that holds only these of the system's programs. */
function only(...programs: string[]): string {
  const folder = tempFolder()
  for (const name of programs) {
    symlinkSync(execFileSync('sh', ['-c', `command -v ${name}`], { encoding: 'utf8' }).trim(), join(folder, name))
  }
  return folder
}

function publishRelease(checksum?: string): void {
  const folder = tempFolder()
  fakeServer('2.10.29', join(folder, RELEASE))
  const archive = execFileSync('tar', ['-czf', '-', RELEASE], { cwd: folder })
  const sum = checksum ?? createHash('sha256').update(archive).digest('hex')
  served[`/v2.10.29/${RELEASE}.tar.gz`] = archive
  served['/v2.10.29/SHA256SUMS'] = `${'1'.repeat(64)}  ${RELEASE}.zip\n${sum}  ${RELEASE}.tar.gz\n`
}

/** Searches in a process of its own, since the programs that Jest starts do not see a test's changes to PATH. */
async function find(...path: string[]): Promise<{ binary?: string; code?: string; message?: string; said: string[] }> {
  const host = startHost(`
    process.env.PATH = ${JSON.stringify(path.join(':'))}
    const said = []
    const result = await embedded.findNatsServer((line) => said.push(line))
      .then((binary) => ({ binary }), ({ code, message }) => ({ code, message }))
    console.log(JSON.stringify({ ...result, said }))`)
  return JSON.parse(await host.nextLine())
}

test.each(['2.10.23', '2.11.0-RC.1', '10.0.0'])('takes a named server of version %s', async (version) => {
  const binary = fakeServer(version)
  setEnv({ HOLDPOINT_NATS_SERVER: binary })
  expect(await find(dirname(fakeServer('2.12.0')))).toEqual({ binary, said: [] })
})

test.each(['2.9.25', '2.10.3', '2.10.23-RC.1'])('refuses a named server of version %s', async (version) => {
  const binary = fakeServer(version)
  setEnv({ HOLDPOINT_NATS_SERVER: binary })
  const { code, message } = await find(only())
  expect(code).toBe('nats_too_old')
  expect(message).toContain(`${version} at ${binary} is too old: Holdpoint needs 2.10.23 or later, because`)
})

test('refuses a named server that does not run', async () => {
  const binary = join(tempFolder(), 'absent')
  setEnv({ HOLDPOINT_NATS_SERVER: binary })
  expect(await find(only())).toMatchObject({ code: 'nats_missing', message: expect.stringContaining(binary) })
})

test('passes over an old server on PATH, and says so', async () => {
  const [old, binary] = [fakeServer('2.9.10'), fakeServer('2.10.27')]
  const said = [expect.stringContaining(`2.9.10 at ${old}`)]
  expect(await find(dirname(old), dirname(binary))).toEqual({ binary, said })
})

test('installs the release from two processes at once, and then needs only the cache', async () => {
  publishRelease()
  const tools = only('tar', 'gzip')
  const [{ binary }, second] = await Promise.all([find(tools), find(tools)])
  expect(second.binary).toBe(binary)
  expect(readdirSync(cache).map((name) => join(cache, name))).toEqual([binary])
  served = {}
  expect(await find(only())).toEqual({ binary, said: [] })

  writeFileSync(binary!, '')
  publishRelease()
  expect(await find(tools)).toMatchObject({ binary })
  expect(execFileSync(binary!, { encoding: 'utf8' })).toBe('nats-server: v2.10.29\n')
})

test('keeps nothing of a release with the wrong checksum', async () => {
  publishRelease('0'.repeat(64))
  const { code, message } = await find(only('tar', 'gzip'))
  expect(code).toBe('nats_missing')
  expect(message).toMatch(/has the checksum \w{64}, not 0{64}\nInstall nats-server 2.10.23/)
  expect(readdirSync(cache)).toEqual([])
})

test('blames the old server when no other can be had', async () => {
  const { code, message } = await find(dirname(fakeServer('2.9.10')))
  expect(code).toBe('nats_too_old')
  expect(message).toMatch(/^nats-server 2.9.10 .*SHA256SUMS: HTTP 404/s)
})
;(onDebian ? test : test.skip)(
  "unpacks Debian's package, with no package lists and without running hooks",
  async () => {
    const folder = tempFolder()
    const hook = `{ "echo > ${folder}/hook-ran"; };`
    const hooks = ['Pre-Invoke', 'Post-Invoke', 'Post-Invoke-Success'].map((name) => `APT::Update::${name} ${hook}`)
    const inherited = process.env.APT_CONFIG ? readFileSync(process.env.APT_CONFIG, 'utf8') : ''
    mkdirSync(join(folder, 'lists'))
    writeFileSync(
      join(folder, 'apt.conf'),
      [inherited, `Dir::State::lists "${folder}/lists";`, ...hooks, ''].join('\n'),
    )
    setEnv({ APT_CONFIG: join(folder, 'apt.conf') })

    const result = await find('/usr/bin')
    expect(result).toEqual({ binary: expect.stringContaining(cache), said: [expect.stringContaining('Debian 13')] })
    expect(execFileSync(result.binary!, ['--version'], { encoding: 'utf8' })).toMatch(/^nats-server: v2\.10\.\d+/)
    expect(readdirSync(folder, { recursive: true }).sort()).toEqual(['apt.conf', 'lists'])
  },
)
