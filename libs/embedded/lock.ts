import { randomBytes, randomInt } from 'node:crypto'
import { once } from 'node:events'
import { chmod, mkdir, mkdtemp, readdir, rename, symlink } from 'node:fs/promises'
import { connect, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { HoldpointError } from '#protocol'
import { remove } from './files.js'

/** A socket's whole path may have 103 bytes on macOS; this leaves room for its name. */
const SOCKET_FOLDER_BYTES = 76
const CLAIM_NAME = /^(\d+)-[0-9a-f]+\.lock$/
const ROUNDS = 6
/** How long a dead holder's child, which has its lock, may take to stop. */
const HEIR_MS = 8000

export interface FolderLock {
  /** A path to `folder/run` that is short enough for Unix sockets. */
  socketFolder: string
  /** A child that inherits this keeps the folder locked, if this process dies, until it has ended too. */
  fd: number
  release(): Promise<void>
}

interface Claim {
  name: string
  fd: number
  withdraw(): Promise<void>
}

/**
 * Creates a private folder and locks it. A claim is a listening socket, which the kernel closes when its process dies.
 * Each process claims first and looks for others second, so of any two at least one sees the other.
 */
export async function lockFolder(folder: string): Promise<FolderLock> {
  const runFolder = resolve(folder, 'run')
  await mkdir(runFolder, { recursive: true, mode: 0o700 })
  await chmod(folder, 0o700)

  const socketFolder = fitsSockets(runFolder) ? runFolder : await shortLinkTo(runFolder)
  const removeLink = async (): Promise<void> => {
    if (socketFolder !== runFolder) await remove(dirname(socketFolder))
  }
  try {
    const claim = await acquire(socketFolder, dirname(runFolder))
    return { socketFolder, fd: claim.fd, release: () => claim.withdraw().finally(removeLink) }
  } catch (error) {
    await removeLink()
    throw error
  }
}

async function acquire(socketFolder: string, folder: string): Promise<Claim> {
  const patience = AbortSignal.timeout(HEIR_MS)
  for (let round = 1; ; round++) {
    const claim = await makeClaim(socketFolder)
    const holder = await findRival(socketFolder, claim, patience)
    if (holder === undefined) return claim
    await claim.withdraw()
    if (round === ROUNDS) {
      const message = `${folder} is in use by process ${holder}. Stop that process, or choose another data folder.`
      throw new HoldpointError('data_locked', message)
    }
    // Two that start together see each other and both withdraw; a random pause lets one go first.
    await sleep(randomInt(10 * round))
  }
}

async function makeClaim(socketFolder: string): Promise<Claim> {
  const name = `${process.pid}-${randomBytes(4).toString('hex')}.lock`
  const path = join(socketFolder, name)
  const server = createServer((socket) => socket.destroy()).unref()
  // Between bind and listen a socket looks dead, so it gets its name only once it listens.
  await once(server.listen(`${path}~`), 'listening')
  await rename(`${path}~`, path)
  return {
    name,
    // Node has no public way to a server's descriptor.
    fd: (server as unknown as { _handle: { fd: number } })._handle.fd,
    async withdraw() {
      await remove(path)
      server.close()
    },
  }
}

/** Returns the pid of another live claim, and removes dead ones. */
async function findRival(socketFolder: string, own: Claim, patience: AbortSignal): Promise<string | undefined> {
  for (const name of await readdir(socketFolder)) {
    const pid = CLAIM_NAME.exec(name)?.[1]
    if (pid === undefined || name === own.name) continue
    const path = join(socketFolder, name)
    // A live holder hangs up at once. Its heir accepts nothing, so there the hang-up comes as it ends.
    if ((await isListening(path, patience)) && (await isListening(path))) return pid
    await remove(path)
  }
  return undefined
}

/** With `patience`, it gives its answer only once the other side has hung up. */
async function isListening(path: string, patience?: AbortSignal): Promise<boolean> {
  const socket = connect(path)
  try {
    await once(socket, 'connect')
    if (patience) await once(socket.resume(), 'close', { signal: patience })
    return true
  } catch (error) {
    // Any other failure, such as a full backlog, does not prove that the holder is dead.
    return !['ECONNREFUSED', 'ENOENT'].includes((error as NodeJS.ErrnoException).code ?? '')
  } finally {
    socket.destroy()
  }
}

function fitsSockets(folder: string): boolean {
  return Buffer.byteLength(folder) <= SOCKET_FOLDER_BYTES
}

async function shortLinkTo(runFolder: string): Promise<string> {
  const base = fitsSockets(join(tmpdir(), 'holdpoint-XXXXXX', 'run')) ? tmpdir() : '/tmp'
  const link = join(await mkdtemp(join(base, 'holdpoint-')), 'run')
  await symlink(runFolder, link)
  return link
}
