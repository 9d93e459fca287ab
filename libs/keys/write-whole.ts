import {
  chmodSync,
  chownSync,
  closeSync,
  fsyncSync,
  linkSync,
  openSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs'
import { dirname } from 'node:path'

/**
 * Puts a file in place whole and on disk, or not at all. Whoever can read `like` can read it, also when root writes it.
 * With `exclusive`, it fails if the file is there.
 */
export function writeWhole(file: string, text: string, { like, exclusive }: { like: string; exclusive?: true }): void {
  const { mode, uid, gid } = statSync(like)
  const draft = `${file}.${process.pid}`
  try {
    writeFileSync(draft, text, { mode: 0o600, flush: true })
    chownSync(draft, uid, gid)
    chmodSync(draft, mode)
    if (exclusive) linkSync(draft, file)
    else renameSync(draft, file)
  } finally {
    rmSync(draft, { force: true })
  }
  const folder = openSync(dirname(file), 'r')
  try {
    fsyncSync(folder)
  } finally {
    closeSync(folder)
  }
}
