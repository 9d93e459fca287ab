import { execFile, execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { chown, mkdtemp, rm } from 'node:fs/promises'
import { type AddressInfo, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { promisify } from 'node:util'

export interface RealPostgres {
  url: string
  stop(): Promise<void>
  /** Stops the server and keeps its data. */
  pause(): Promise<void>
  /** Starts it again, on the same port. */
  resume(): Promise<void>
  /** The server's main process, while it runs. Its others are that one's children. */
  pid(): number
  /** While it is paused: keeps a copy of its data, in place of any earlier one. */
  saveCopy(): Promise<void>
  /** While it is paused: puts that copy in place of its data. */
  restoreCopy(): Promise<void>
}

const run = promisify(execFile)
const isRoot = process.getuid?.() === 0

/**
 * Runs the server until standard input closes, as it also does when the test process is killed. Unless it has read a
 * line first, which asks for a pause, it then deletes the data.
 */
const KEEPER = `
  folder=$1; shift; trap "" PIPE
  ("$@" & echo $! >"$folder/pid"; wait $!; echo "postgres has exited" >&2) &
  read -r pause
  kill -s INT "$(cat "$folder/pid")"; wait
  [ -n "$pause" ] || rm -rf "$folder"`

/** Starts a real PostgreSQL server on a free loopback port, with its data in a temporary folder. */
export async function startRealPostgres({ fsync = false } = {}): Promise<RealPostgres> {
  const bin = findBinaries() ?? (await install())
  // PostgreSQL refuses to run as root, and root's own temporary folder may be closed to other users.
  const user = isRoot ? { uid: idOfNobody('-u'), gid: idOfNobody('-g') } : undefined
  const folder = await mkdtemp(join(user ? '/tmp' : tmpdir(), 'holdpoint-postgres-'))
  const options = { ...user, cwd: '/', env: { PATH: process.env.PATH, LC_ALL: 'C' } }
  const data = join(folder, 'data')
  const port = await freePort()
  let halt: (() => Promise<void>) | undefined

  async function resume(): Promise<void> {
    if (halt) return
    const server = [
      join(bin, 'postgres'),
      '-D',
      data,
      '-h',
      '127.0.0.1',
      '-p',
      String(port),
      '-k',
      '',
      '-c',
      `fsync=${fsync}`,
    ]
    const keeper = spawn('/bin/sh', ['-c', KEEPER, 'sh', folder, ...server], { ...options, detached: true })
    const closed = once(keeper, 'close')
    halt = async () => {
      keeper.stdin.end('pause\n')
      await closed
    }
    await new Promise<void>((resolve, reject) => {
      let log = ''
      keeper.stderr.on('data', (chunk: Buffer) => {
        log = log.slice(-4_000) + chunk.toString()
        if (log.includes('ready to accept connections')) resolve()
        if (log.includes('postgres has exited')) reject(new Error(`PostgreSQL did not start:\n${log}`))
      })
      closed.catch(reject)
    })
  }

  async function pause(): Promise<void> {
    const halting = halt?.()
    halt = undefined
    await halting
  }

  async function stop(): Promise<void> {
    await pause().finally(() => rm(folder, { recursive: true, force: true }))
  }

  async function replace(target: string, source: string): Promise<void> {
    await rm(target, { recursive: true, force: true })
    await run('cp', ['-Rp', source, target], options)
  }

  try {
    if (user) await chown(folder, user.uid, user.gid)
    await run(join(bin, 'initdb'), ['-D', data, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-sync'], options)
    await resume()
  } catch (error) {
    await stop()
    throw error
  }
  return {
    url: `postgresql://postgres@127.0.0.1:${port}/postgres`,
    stop,
    pause,
    resume,
    pid: () => Number(readFileSync(join(folder, 'pid'), 'utf8')),
    saveCopy: () => replace(join(folder, 'copy'), data),
    restoreCopy: () => replace(data, join(folder, 'copy')),
  }
}

function findBinaries(): string | undefined {
  const newestIn = (parent: string, prefix: string): string[] =>
    (existsSync(parent) ? readdirSync(parent) : [])
      .filter((name) => name.startsWith(prefix))
      .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
      .map((name) => join(parent, name, 'bin'))
  return [
    ...(process.env.PATH?.split(delimiter) ?? []),
    ...newestIn('/usr/lib/postgresql', ''),
    ...newestIn('/opt/homebrew/opt', 'postgresql'),
    ...newestIn('/usr/local/opt', 'postgresql'),
  ].find((folder) => existsSync(join(folder, 'initdb')) && existsSync(join(folder, 'postgres')))
}

async function install(): Promise<string> {
  if (isRoot && existsSync('/usr/bin/apt-get')) {
    const options = { env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' } }
    // This fails if any source is down or another test is updating, and the install may succeed all the same.
    await run('apt-get', ['update', '-qq'], options).catch(() => {})
    await run('apt-get', ['install', '-qq', '-y', '-o', 'DPkg::Lock::Timeout=120', 'postgresql'], options)
  }
  const bin = findBinaries()
  if (bin) return bin
  throw new Error(
    'These tests need a PostgreSQL server (initdb and postgres). ' +
      'Install one with `sudo apt-get install postgresql` or `brew install postgresql`.',
  )
}

function idOfNobody(flag: '-u' | '-g'): number {
  return Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }))
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address() as AddressInfo
  await once(server.close(), 'close')
  return port
}
