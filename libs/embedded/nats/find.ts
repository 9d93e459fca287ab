import { existsSync } from 'node:fs'
import { rename } from 'node:fs/promises'
import { delimiter, isAbsolute, join, resolve } from 'node:path'
import { HoldpointError, messageOf, MINIMUM_NATS, natsTooOld } from '#protocol'
import { cacheFolder, syncPath, withStaging } from '../files.js'
import { output } from '../command.js'
import { isDebian, unpackDebianPackage } from './debian.js'
import { unpackRelease } from './release.js'

const ADVICE =
  `Install nats-server ${MINIMUM_NATS} or later and put it on PATH or name it in HOLDPOINT_NATS_SERVER, ` +
  'or set NATS_URL to a running server.'

interface Source {
  name: string
  /** Returns the path of the binary, somewhere under `staging`. */
  unpack(staging: string): Promise<string>
}

/** Returns the path of a nats-server that is new enough, fetching one into the user's cache if there is none. */
export async function findNatsServer(report: (line: string) => void): Promise<string> {
  const named = process.env.HOLDPOINT_NATS_SERVER
  if (named) return findNamed(named)

  let tooOld: HoldpointError | undefined
  for (const binary of onPath('nats-server')) {
    const fault = await faultOf(binary)
    if (!fault) return binary
    if (fault.code === 'nats_too_old') tooOld ??= fault
    report(`${fault.message} Looking for another.`)
  }

  const cached = join(cacheFolder(), `nats-server-${process.platform}-${process.arch}`)
  if (!(await faultOf(cached))) return cached

  const failures: Error[] = []
  for (const source of sources()) {
    report(`Fetching nats-server from ${source.name} into ${cacheFolder()}`)
    try {
      await install(source, cached)
      return cached
    } catch (cause) {
      failures.push(new Error(`Could not get it from ${source.name}: ${messageOf(cause)}`, { cause }))
    }
  }
  const lines = [tooOld?.message ?? 'No nats-server was found.', ...failures.map(messageOf), ADVICE]
  throw new HoldpointError(tooOld?.code ?? 'nats_missing', lines.join('\n'), { cause: new AggregateError(failures) })
}

async function findNamed(named: string): Promise<string> {
  const binary = (named.includes('/') ? undefined : onPath(named)[0]) ?? resolve(named)
  const fault = await faultOf(binary)
  if (!fault) return binary
  const message = `${fault.message} Point HOLDPOINT_NATS_SERVER at another, or unset it to have one fetched.`
  throw new HoldpointError(fault.code, message, { cause: fault.cause })
}

function onPath(name: string): string[] {
  const folders = new Set(process.env.PATH?.split(delimiter).filter(isAbsolute))
  return [...folders].map((folder) => join(folder, name)).filter(existsSync)
}

function sources(): Source[] {
  const release = { name: 'the official release', unpack: unpackRelease }
  return isDebian() ? [{ name: "Debian 13's package", unpack: unpackDebianPackage }, release] : [release]
}

/** The rename is atomic, so of two processes that install at once each sees a whole binary. */
function install(source: Source, target: string): Promise<void> {
  return withStaging(async (staging) => {
    const binary = await source.unpack(staging)
    const fault = await faultOf(binary)
    if (fault) throw fault
    await syncPath(binary)
    await rename(binary, target)
  })
}

/** Says why a binary will not do, if it will not. */
async function faultOf(binary: string): Promise<HoldpointError | undefined> {
  let printed: string
  try {
    printed = await output(binary, ['--version'], { timeoutMs: 10_000 })
  } catch (cause) {
    return new HoldpointError('nats_missing', `Cannot run nats-server: ${messageOf(cause)}.`, { cause })
  }
  const version = /nats-server\D*(\d+\.\d+\.\d+(-\S+)?)/.exec(printed)?.[1]
  if (version) return natsTooOld(version, binary)
  return new HoldpointError('nats_missing', `${binary} does not report a nats-server version.`)
}
