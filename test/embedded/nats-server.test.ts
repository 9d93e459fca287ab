import { once } from 'node:events'
import { readdirSync, writeFileSync } from 'node:fs'
import { connect } from 'node:net'
import { dirname, join } from 'node:path'
import { beforeAll, beforeEach, expect, test } from '@jest/globals'
import { connect as connectNats } from 'nats'
import { findNatsServer, lockFolder, startNatsServer } from '#embedded'
import { afterTest, processesWith, startHost, tempFolder, until } from './helpers.js'

let binary: string
let configFile: string
let problems: string[]

beforeAll(async () => {
  binary = await findNatsServer(() => {})
})

beforeEach(() => {
  const folder = tempFolder()
  configFile = join(folder, 'the server.conf')
  problems = []
  writeFileSync(configFile, `jetstream { store_dir: "${folder}" }\nauthorization { user: a, password: b }\n`)
})

async function start(port = 0): ReturnType<typeof startNatsServer> {
  const server = await startNatsServer({ binary, configFile, port, onProblem: (line) => problems.push(line) })
  afterTest(() => server.stop())
  return server
}

/** Sends one command, and returns the server's greeting and its answer. */
async function ask(port: number, command: string): Promise<{ info: any; answer: string }> {
  const socket = connect(port, '127.0.0.1').setEncoding('utf8')
  const [greeting] = await once(socket, 'data')
  socket.write(`${command}\r\n`)
  const [answer] = await once(socket, 'data')
  socket.destroy()
  return { info: JSON.parse(greeting.slice('INFO '.length)), answer }
}

const LOGIN = 'CONNECT {"user":"a","pass":"b","verbose":true}'
const serverProcess = () => processesWith(`-c ${configFile}`).find(({ isShell }) => !isShell)!

test('serves on a free port as a direct child, quietly, and leaves nothing after stop', async () => {
  const { port, stop } = await start()
  expect(await ask(port, LOGIN)).toMatchObject({
    info: { host: '127.0.0.1', port, jetstream: true },
    answer: '+OK\r\n',
  })
  expect((await ask(port, 'CONNECT {"user":"a","pass":"typo"}')).answer).toContain('Authorization Violation')
  expect(serverProcess().parent).toBe(process.pid)
  await stop()
  await until(() => processesWith(configFile).length === 0)
  expect(problems).toEqual([])
})

test("passes on the server's errors", async () => {
  await start()
  writeFileSync(configFile, 'nonsense: true\n')
  process.kill(serverProcess().pid, 'SIGHUP')
  await until(() => problems.length > 0)
  expect(problems).toEqual([expect.stringMatching(/^nats-server: \[ERR\] Failed to reload.*nonsense/)])
})

test('says that the port is taken', async () => {
  const { port } = await start()
  writeFileSync(configFile, '# nothing\nmax_connections: 5\n')
  await expect(start(port)).rejects.toMatchObject({ code: 'port_in_use', message: expect.stringContaining(`${port}`) })
})

test("fails with the server's own words", async () => {
  writeFileSync(configFile, 'nonsense: true\n')
  const message = expect.stringContaining('unknown field "nonsense"')
  await expect(start()).rejects.toMatchObject({ code: 'nats_failed', message })
})

test('restarts a dead server on its port, and keeps trying while that fails', async () => {
  const { port } = await start()
  writeFileSync(configFile, 'nonsense: true\n')
  process.kill(serverProcess().pid, 'SIGKILL')
  await until(() => problems.length >= 2)
  expect(problems[0]).toBe('nats-server stopped unexpectedly (SIGKILL); starting it again')
  expect(problems[1]).toContain('nonsense')
  writeFileSync(configFile, 'server_name: second\n')
  await until(async () => (await ask(port, LOGIN).catch(() => undefined))?.info.server_name === 'second')
})

test("outlasts Ctrl-C, but not its parent's kill -9", async () => {
  const host = startHost(`
    process.on('SIGINT', () => console.log('interrupted'))
    const options = ${JSON.stringify({ binary, configFile, port: 0 })}
    console.log(String((await embedded.startNatsServer({ ...options, onProblem: console.log })).port))`)
  const port = Number(await host.nextLine())
  const before = await ask(port, LOGIN)
  process.kill(-host.child.pid!, 'SIGINT')
  expect(await host.nextLine()).toBe('interrupted')
  expect((await ask(port, LOGIN)).info.server_id).toBe(before.info.server_id)

  await host.kill()
  await until(() => processesWith(configFile).length === 0)
})

/** A process that holds the folder's lock and runs the server, which has a message on disk. */
async function startLockedHost() {
  const host = startHost(`
    const { fd: lockFd } = await embedded.lockFolder(${JSON.stringify(dirname(configFile))})
    const options = ${JSON.stringify({ binary, configFile, port: 0 })}
    console.log(String((await embedded.startNatsServer({ ...options, lockFd, onProblem: console.log })).port))`)
  const nats = await connectNats({ port: Number(await host.nextLine()), user: 'a', pass: 'b', reconnect: false })
  await (await nats.jetstreamManager()).streams.add({ name: 'KEPT', subjects: ['kept'] })
  await nats.jetstream().publish('kept', 'text')
  await nats.close()
  return host
}

const hasIndex = () => readdirSync(dirname(configFile), { recursive: true }).some((path) => path.endsWith('index.db'))

test("stops in good order after its parent's kill -9, and only then is the folder free", async () => {
  const host = await startLockedHost()
  expect(hasIndex()).toBe(false)
  await host.kill()
  afterTest((await lockFolder(dirname(configFile))).release)
  expect(hasIndex()).toBe(true)
})

test('is killed if it does not stop after its parent, and holds the lock until then', async () => {
  const host = await startLockedHost()
  process.kill(serverProcess().pid, 'SIGSTOP')
  await host.kill()
  afterTest((await lockFolder(dirname(configFile))).release)
  expect(serverProcess()).toBeUndefined()
})
