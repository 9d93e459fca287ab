// Makes a checkout ready to run. It has no dependencies, and its syntax is old enough for any Node to reach the check.
import { spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, readdirSync, statSync, utimesSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const SOURCES = ['libs', 'services', 'tsconfig.json']
// tsc's own record will not do: a failed build writes it, and a build that finds nothing changed does not.
const BUILD_STAMP = 'dist/.built'
// npm writes this last, so an interrupted install has none.
const INSTALL_STAMP = 'node_modules/.package-lock.json'

function fail(message) {
  console.error(message)
  process.exit(1)
}

/** When the path, or anything under it, last changed. Folders count, since that is where a deletion shows. */
function changedAt(path) {
  if (!existsSync(path)) return 0
  const stats = statSync(path)
  const entries = stats.isDirectory() ? readdirSync(path).map((name) => changedAt(join(path, name))) : []
  return Math.max(stats.mtimeMs, ...entries)
}

/** Runs npm, whose output is shown only if it fails. */
function npm(...args) {
  const options = { encoding: 'utf8', maxBuffer: Infinity }
  const { status, error, stdout, stderr } = spawnSync('npm', [...args, '--loglevel=error'], options)
  if (status !== 0) fail(`${error ? `${error.message}\n` : stdout + stderr}\`npm ${args.join(' ')}\` failed.`)
  return stdout.trim()
}

if (Number.parseInt(process.versions.node) < 26)
  fail(`Holdpoint needs Node 26 or later, and this is Node ${process.versions.node}.`)

process.chdir(fileURLToPath(new URL('..', import.meta.url)))
const startedAt = new Date()
const mustBuild = Math.max(...SOURCES.map(changedAt)) > changedAt(BUILD_STAMP)
const mustInstall = changedAt('package-lock.json') > changedAt(INSTALL_STAMP)

if (mustInstall) {
  console.error('Installing dependencies and building Holdpoint...')
  npm('ci', '--include=dev', '--no-audit', '--no-fund')
  // Otherwise the `prepare` script has just built.
  if (npm('config', 'get', 'ignore-scripts') === 'true') npm('run', 'build')
} else if (mustBuild) {
  console.error('Building Holdpoint...')
  npm('run', 'build')
}

if (mustInstall || mustBuild) {
  mkdirSync('dist', { recursive: true })
  writeFileSync(BUILD_STAMP, '')
  // Dated from the start, so that a file saved during the build is built next time.
  utimesSync(BUILD_STAMP, startedAt, startedAt)
}
