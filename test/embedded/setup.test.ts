import { spawnSync } from 'node:child_process'
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { beforeEach, expect, test } from '@jest/globals'
import { tempFolder } from './helpers.js'

const INSTALLING = 'Installing dependencies and building Holdpoint...\n'
const BUILDING = 'Building Holdpoint...\n'
let root: string

function write(name: string, content: unknown): void {
  mkdirSync(dirname(join(root, name)), { recursive: true })
  writeFileSync(join(root, name), typeof content === 'string' ? content : JSON.stringify(content))
}

function writeLock(): void {
  const packages = {
    '': { devDependencies: { tool: 'file:tool' } },
    'node_modules/tool': { resolved: 'tool', link: true },
    tool: { version: '1.0.0', dev: true },
  }
  write('package-lock.json', { lockfileVersion: 3, packages })
}

function setup(env: Record<string, string> = {}, flags: string[] = []): { status: number | null; said: string } {
  const options = { env: { ...process.env, npm_config_offline: 'true', ...env }, encoding: 'utf8' } as const
  const { status, stdout, stderr } = spawnSync(process.execPath, [...flags, join(root, 'deploy/setup.mjs')], options)
  return { status, said: stdout + stderr }
}

const builds = (): number => readFileSync(join(root, 'builds'), 'utf8').length

beforeEach(() => {
  root = tempFolder()
  cpSync('deploy/setup.mjs', join(root, 'deploy/setup.mjs'))
  const scripts = { build: 'sh libs/a/build.sh && echo >> builds', prepare: 'npm run build' }
  write('package.json', { scripts, devDependencies: { tool: 'file:tool' } })
  write('tool/package.json', { name: 'tool', version: '1.0.0' })
  write('libs/a/build.sh', 'true')
  writeLock()
})

test('installs and builds once, and again only what has changed', () => {
  expect(setup({ NODE_ENV: 'production' })).toEqual({ status: 0, said: INSTALLING })
  expect(existsSync(join(root, 'node_modules/tool'))).toBe(true)
  expect(setup()).toEqual({ status: 0, said: '' })
  expect(builds()).toBe(1)

  write('services/b/main.ts', '')
  expect(setup()).toEqual({ status: 0, said: BUILDING })
  rmSync(join(root, 'services/b/main.ts'))
  expect(setup()).toEqual({ status: 0, said: BUILDING })
  writeLock()
  expect(setup()).toEqual({ status: 0, said: INSTALLING })
  expect(builds()).toBe(4)
})

test('builds where npm runs no scripts, and never takes a failed build for done', () => {
  expect(setup({ npm_config_ignore_scripts: 'true' }).status).toBe(0)
  expect(builds()).toBe(1)
  write('libs/a/build.sh', 'echo type error; exit 2')
  const failure = { status: 1, said: expect.stringMatching(/type error.*`npm run build` failed/s) }
  expect([setup(), setup()]).toEqual([failure, failure])
})

test('refuses an old Node', () => {
  write('old.cjs', `Object.defineProperty(process.versions, 'node', { value: '24.11.0' })`)
  const said = 'Holdpoint needs Node 26 or later, and this is Node 24.11.0.\n'
  expect(setup({}, ['--require', join(root, 'old.cjs')])).toEqual({ status: 1, said })
})
