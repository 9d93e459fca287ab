import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import { Job, output, ROOT } from './processes.js'

const INSTALL_TIMEOUT_MS = 600_000
const SOURCES = ['package.json', 'package-lock.json', 'tsconfig.json', '.gitignore', 'libs', 'services']
const BUILD_TOOLS = /^(typescript$|@types\/|@langchain\/)/

const folder = mkdtempSync(join(tmpdir(), 'holdpoint-install-'))
// Both ways build the package, so they work on a copy: other tests are running the checkout's own dist/.
const copy = join(folder, 'source')
beforeAll(() => SOURCES.forEach((name) => cpSync(join(ROOT, name), join(copy, name), { recursive: true })))
afterAll(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }))

async function tarball() {
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'))
  // With the last build beside it, this one has nothing to do. The git URL is what builds from nothing.
  cpSync(join(ROOT, 'dist'), join(copy, 'dist'), { recursive: true })
  const printed = await output(copy, ['npm', 'pack', '--silent', '--pack-destination', folder])
  return join(folder, printed.trim().split('\n').at(-1))
}

/**
 * npm installs every development dependency in order to build, and most are agent frameworks and test tools, which
 * `npm run setup` has already shown to install. If the build comes to need one that is left out here, it fails.
 */
function keepOnlyBuildTools() {
  const file = join(copy, 'package.json')
  const manifest = JSON.parse(readFileSync(file, 'utf8'))
  const tools = Object.entries(manifest.devDependencies).filter(([name]) => BUILD_TOOLS.test(name))
  writeFileSync(file, JSON.stringify({ ...manifest, devDependencies: Object.fromEntries(tools) }))
}

async function gitUrl() {
  keepOnlyBuildTools()
  const git = (...args) => output(copy, ['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args])
  await git('init')
  await git('add', ...SOURCES)
  await git('commit', '--no-gpg-sign', '--no-verify', '-m', 'Copy')
  return `git+file://${copy}`
}

function installedFrom(source) {
  const project = join(folder, source.name)
  beforeAll(async () => {
    mkdirSync(project)
    writeFileSync(join(project, 'package.json'), '{ "private": true }')
    cpSync(join(ROOT, 'test/package/consumer'), project, { recursive: true })
    await output(project, ['npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', await source()])
  }, INSTALL_TIMEOUT_MS)

  test('`holdpoint init && holdpoint up` and the SDK work', async () => {
    const holdpoint = join(project, 'node_modules/.bin/holdpoint')
    await output(project, [holdpoint, 'init'])
    const up = new Job(project, [holdpoint, 'up', '--port', '0'])
    try {
      const [, ...urls] = await up.prints(/Holdpoint is up\.\n +HTTP +(\S+)\n +NATS +(\S+)\n/)
      const HOLDPOINT_TOKEN = await output(project, [holdpoint, 'token', 'agent', 'support-bot'])
      for (const HOLDPOINT_URL of urls) {
        const printed = await output(project, [process.execPath, 'agent.mjs'], { HOLDPOINT_URL, HOLDPOINT_TOKEN })
        expect(printed).toBe('refunded 20\ntrue\n')
      }
    } finally {
      await up.end()
    }
  })
  return project
}

describe('installed from `npm pack`', () => {
  const project = installedFrom(tarball)

  test('importing it loads no other package and no server code', async () => {
    const urls = (await output(project, [process.execPath, 'loaded.mjs'])).trimEnd().split('\n')
    const parts = urls.map((url) => /node_modules\/holdpoint\/dist\/libs\/([^/]+)\//.exec(url)?.[1] ?? url)
    expect([...new Set(parts)].sort()).toEqual(['client', 'holdpoint', 'protocol', 'rules'])
  })

  test('CommonJS can require it', async () => {
    expect(await output(project, [process.execPath, '-p', "typeof require('holdpoint').connect"])).toBe('function\n')
  })

  test('its types follow the schemas, and refuse what is wrong', async () => {
    const tsc = [process.execPath, join(ROOT, 'node_modules/@typescript/native/bin/tsc'), '--noEmit', '--strict']
    expect(await output(project, [...tsc, '--module', 'nodenext', '--target', 'es2022', 'types.mts'])).toBe('')
  })
})

describe('installed from a git URL', () => void installedFrom(gitUrl))
