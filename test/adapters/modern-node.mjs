import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'

const VERSION = '22.24.0'

/**
 * A Node that the AI SDK and Mastra support: this one, or else one fetched once into the cache. As a dependency, it would
 * take the place of `node` in every npm script.
 */
export function modernNode() {
  if (Number.parseInt(process.versions.node) >= 22) return process.execPath
  const { platform, arch } = process
  const name = `node-${platform === 'darwin' && arch === 'arm64' ? 'bin-' : ''}${platform}-${arch}`
  const folder = fileURLToPath(new URL('../../node_modules/.cache/node-22', import.meta.url))
  const node = join(folder, 'node_modules', name, 'bin/node')
  if (existsSync(node)) return node

  // Two test files may get here at once, so each installs on its own and the first to finish wins.
  mkdirSync(dirname(folder), { recursive: true })
  const staging = mkdtempSync(`${folder}-`)
  try {
    execFileSync('npm', [
      'install',
      '--prefix',
      staging,
      '--ignore-scripts',
      '--no-audit',
      '--silent',
      `${name}@${VERSION}`,
    ])
    renameSync(staging, folder)
  } catch (error) {
    rmSync(staging, { recursive: true, force: true })
    if (!existsSync(node)) throw error
  }
  return node
}

/** All that a framework's process is given: no key, proxy or tracing of the developer's. */
export const QUIET = {
  OPENAI_AGENTS_DISABLE_TRACING: '1',
  LANGSMITH_TRACING: 'false',
  MASTRA_TELEMETRY_DISABLED: '1',
  DO_NOT_TRACK: '1',
}
