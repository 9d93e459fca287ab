import { createHash } from 'node:crypto'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { messageOf } from '#protocol'
import { output } from '../command.js'

const VERSION = 'v2.10.29'
const RELEASES = 'https://github.com/nats-io/nats-server/releases/download'
const DOWNLOAD_TIMEOUT_MS = 180_000
const ARCHITECTURES: Partial<Record<NodeJS.Architecture, string>> = {
  x64: 'amd64',
  arm64: 'arm64',
  arm: 'arm7',
  ppc64: 'ppc64le',
  s390x: 's390x',
}

/** Unpacks the official release, checked against its SHA256SUMS. `HOLDPOINT_NATS_RELEASES` names a mirror. */
export async function unpackRelease(staging: string): Promise<string> {
  const base = `${(process.env.HOLDPOINT_NATS_RELEASES || RELEASES).replace(/\/+$/, '')}/${VERSION}`
  const name = `nats-server-${VERSION}-${process.platform}-${ARCHITECTURES[process.arch] ?? process.arch}`
  const file = `${name}.tar.gz`

  const sums = (await download(`${base}/SHA256SUMS`)).toString().split('\n')
  const expected = sums.map((line) => line.trim().split(/\s+\*?/)).find(([, listed]) => listed === file)?.[0]
  if (!expected) throw new Error(`the release has no ${file}`)

  const archive = await download(`${base}/${file}`)
  const actual = createHash('sha256').update(archive).digest('hex')
  if (actual !== expected) throw new Error(`${file} has the checksum ${actual}, not ${expected}`)

  await writeFile(join(staging, file), archive)
  await output('tar', ['--no-same-owner', '-xzf', file, `${name}/nats-server`], { cwd: staging })
  return join(staging, name, 'nats-server')
}

async function download(url: string): Promise<Buffer> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) })
    const body = Buffer.from(await response.arrayBuffer())
    if (!response.ok) throw new Error(`HTTP ${response.status}`)
    return body
  } catch (cause) {
    // fetch says only "fetch failed", and keeps the reason in the cause.
    throw new Error(`${url}: ${messageOf((cause as Error).cause ?? cause)}`, { cause })
  }
}
