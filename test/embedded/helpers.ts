import { type ChildProcess, execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { afterEach } from '@jest/globals'
import pg from 'pg'

const cleanups: (() => unknown)[] = []

afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup()
})

export function afterTest(cleanup: () => unknown): void {
  cleanups.push(cleanup)
}

export function tempFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'embedded-'))
  afterTest(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

export function setEnv(values: Record<string, string>): void {
  for (const [name, value] of Object.entries(values)) {
    const before = process.env[name]
    process.env[name] = value
    afterTest(() => (before === undefined ? delete process.env[name] : (process.env[name] = before)))
  }
}

export async function until(condition: () => unknown): Promise<void> {
  const deadline = Date.now() + 40_000
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`Never true: ${condition}`)
    await sleep(20)
  }
}

export interface Host {
  child: ChildProcess
  nextLine(): Promise<string>
  kill(): Promise<void>
}

/** Runs a script, with the library as `embedded`, in a process group of its own that lasts until it is killed. */
export function startHost(script: string): Host {
  const source = `import * as embedded from '#embedded'; setInterval(() => {}, 1000); ${script}`
  const child = spawn(process.execPath, ['--input-type=module', '-e', source], {
    env: process.env,
    detached: true,
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  const exited = once(child, 'exit')
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]()
  const kill = async (): Promise<void> => {
    child.kill('SIGKILL')
    await exited
  }
  afterTest(kill)
  return { child, kill, nextLine: async () => (await lines.next()).value }
}

/** The live processes whose command line holds the text. */
export function processesWith(text: string): { pid: number; parent: number; isShell: boolean }[] {
  return execFileSync('ps', ['-A', '-ww', '-o', 'pid=,ppid=,args='], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => line.includes(text))
    .map((line) => line.trim().split(/\s+/))
    .map(([pid, parent, program]) => ({ pid: Number(pid), parent: Number(parent), isShell: program === '/bin/sh' }))
}

export async function connectTo(url: string): Promise<pg.Client> {
  const client = new pg.Client(url).on('error', () => {})
  await client.connect()
  afterTest(() => client.end())
  return client
}

/** The first value of the first row. */
export async function valueOf(client: pg.Client, text: string, values?: unknown[]): Promise<any> {
  return (await client.query({ text, values, rowMode: 'array' })).rows[0]?.[0]
}
