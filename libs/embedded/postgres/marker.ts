// PGlite never fsyncs. That is safe when only the process dies, but after a power cut the database could open with
// some rows older than others, and the gate would believe them. A marker, naming the boot, reveals that case.
import { readFile, writeFile } from 'node:fs/promises'
import { uptime } from 'node:os'
import { join } from 'node:path'
import { output } from '../command.js'
import { remove, syncPath, syncTree } from '../files.js'

const MARKER = 'holdpoint.open'

export async function wasOpenAtShutdown(folder: string): Promise<boolean> {
  const marked = await readFile(join(folder, MARKER), 'utf8').catch(() => undefined)
  return marked !== undefined && marked !== (await bootId())
}

export async function markOpen(folder: string): Promise<void> {
  // Not truncating means that being killed here cannot spoil the marker of this same boot.
  await writeFile(join(folder, MARKER), await bootId(), { flag: 'wx' }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EEXIST') throw error
  })
  await syncPath(folder)
}

export async function markClosed(folder: string): Promise<void> {
  await syncTree(folder)
  await remove(join(folder, MARKER))
}

function bootId(): Promise<string> {
  return readFile('/proc/sys/kernel/random/boot_id', 'utf8')
    .catch(() => output('/usr/sbin/sysctl', ['-n', 'kern.bootsessionuuid']))
    .catch(() => `booted in minute ${Math.round((Date.now() / 1000 - uptime()) / 60)}`)
}
