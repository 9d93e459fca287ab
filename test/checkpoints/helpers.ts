import * as fs from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { afterAll } from '@jest/globals'

const scratch = fs.mkdtempSync(join(tmpdir(), 'holdpoint-checkpoints-'))
afterAll(() => fs.rmSync(scratch, { recursive: true, force: true }))

/** A new folder with these files. */
export function folderWith(files = {}) {
  const root = fs.mkdtempSync(join(scratch, 'w'))
  for (const [path, contents] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(root, path)), { recursive: true })
    fs.writeFileSync(join(root, path), contents)
  }
  return root
}

/** Everything about a folder that a checkpoint must keep. Files that are one and the same share `first`. */
export function snapshot(root, folder = '', firsts = new Map()) {
  return fs
    .readdirSync(join(root, folder))
    .sort()
    .flatMap((name) => {
      const path = join(folder, name)
      const stats = fs.lstatSync(join(root, path))
      if (!firsts.has(stats.ino)) firsts.set(stats.ino, path)
      const entry = { path, mode: stats.mode, first: firsts.get(stats.ino), at: Math.floor(stats.mtimeMs / 1000) }
      if (stats.isDirectory()) return [entry, ...snapshot(root, path, firsts)]
      const read = stats.isFile() ? fs.readFileSync : fs.readlinkSync
      return [{ ...entry, holds: read(join(root, path), 'base64') }]
    })
}
