// The peers are no dependencies. Each is installed into a cache at first use, and measured in a process of its own.
import { execFile, execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { tmpdir, userInfo } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { support } from '../gate.mjs'

const RESTATE = '1.8.1'
const DBOS = '5.3.0'

function install(name, packages) {
  const folder = join(process.env.XDG_CACHE_HOME || join(userInfo().homedir, '.cache'), 'holdpoint', name)
  if (existsSync(join(folder, 'installed'))) return folder
  mkdirSync(folder, { recursive: true })
  const options = ['--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error', '--prefix', folder]
  execFileSync('npm', ['install', ...options, ...packages], { stdio: ['ignore', 'ignore', 'inherit'] })
  writeFileSync(join(folder, 'installed'), '')
  return folder
}

async function drive(command, driver, settings) {
  const [program, ...rest] = [...command, process.execPath, fileURLToPath(new URL(driver, import.meta.url))]
  const options = { cwd: tmpdir(), env: { ...process.env, RESTATE_LOGGING: 'ERROR' } }
  const { stdout } = await promisify(execFile)(program, [...rest, JSON.stringify(settings)], options)
  return JSON.parse(stdout.trim().split('\n').at(-1))
}

export const peers = {
  [`Restate ${RESTATE}`]: (load) => {
    const packages = [`@restatedev/restate-server@${RESTATE}`, '@restatedev/restate-sdk@1.18.4']
    // Its server calls out at start, also with telemetry off, so it gets a network that has only loopback.
    const isolated = ['unshare', '--map-root-user', '--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh']
    return drive(isolated, 'restate.mjs', { folder: install(`restate-${RESTATE}`, packages), load })
  },
  [`DBOS ${DBOS}`]: async (load) => {
    const folder = install(`dbos-${DBOS}`, [`@dbos-inc/dbos-sdk@${DBOS}`])
    const postgres = await (await support('postgres')).startRealPostgres({ fsync: true })
    return drive([], 'dbos.mjs', { folder, load, url: postgres.url }).finally(() => postgres.stop())
  },
}
