import * as fs from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve, sep } from 'node:path'
import { HoldpointError } from '#protocol'
import { damaged, type Entry } from './format.js'
import { leaves } from './links.js'

/**
 * A folder that is being restored into. Nothing can land outside it: each entry is created anew, in a folder that was
 * created here, and no symbolic link exists until everything else has been written.
 */
export class Workspace {
  private readonly folders = new Map<string, Entry>()
  private readonly files = new Set<string>()
  private readonly links: Entry[] = []
  /** What was created directly in the root. */
  private readonly created: string[] = []
  private open?: { file: number; entry: Entry; left: number }

  private constructor(
    readonly root: string,
    readonly isTemporary: boolean,
  ) {}

  /** Without a folder, a temporary one. One that holds anything is refused, since that would run without having been saved. */
  static at(folder?: string): Workspace {
    if (folder === undefined) return new Workspace(fs.mkdtempSync(join(tmpdir(), 'holdpoint-workspace-')), true)
    const root = resolve(folder)
    fs.mkdirSync(root, { recursive: true })
    if (fs.readdirSync(root).length > 0)
      throw new HoldpointError('restore_failed', `${root} is not empty. Restore into a new or empty folder.`)
    return new Workspace(root, false)
  }

  /** A file's contents follow through `write`. */
  add(entry: Entry): void {
    const { type, path, target, size } = entry
    const cut = path.lastIndexOf('/')
    const name = path.slice(cut + 1)
    const isName = name !== '' && name !== '.' && name !== '..' && !name.includes(sep) && !name.includes('\0')
    if (!isName || (cut >= 0 && !this.folders.has(path.slice(0, cut))))
      throw damaged(`names ${path}, which is not in a folder of the workspace`)
    if (type === 'SymbolicLink') return void this.links.push(entry)
    const place = this.placeOf(path)
    if (type === 'Directory') {
      fs.mkdirSync(place, 0o700)
      this.folders.set(path, entry)
    } else if (type === 'Link') {
      if (!this.files.has(target!)) throw damaged(`links ${path} to ${target}, which is not a file of the workspace`)
      fs.linkSync(this.placeOf(target!), place)
    } else {
      this.open = { file: fs.openSync(place, 'wx', 0o600), entry, left: size }
      this.files.add(path)
    }
    this.note(path)
    if (this.open?.left === 0) this.closeFile()
  }

  write(piece: Buffer): void {
    const open = this.open!
    for (let done = 0; done < piece.length;) done += fs.writeSync(open.file, piece, done)
    open.left -= piece.length
    if (open.left === 0) this.closeFile()
  }

  finish(): void {
    const targets = new Map(this.links.map(({ path, target }) => [path, target!]))
    const leaving = this.links.find(({ path }) => leaves(path, targets))
    if (leaving) throw damaged(`has a link, ${leaving.path}, that leaves the workspace`)
    for (const { path, target, mtimeMs } of this.links) {
      fs.symlinkSync(target!, this.placeOf(path))
      this.note(path)
      fs.lutimesSync(this.placeOf(path), new Date(), new Date(mtimeMs))
    }
    // Innermost first, since a folder's mode may shut out its own owner.
    for (const { path, mode, mtimeMs } of [...this.folders.values()].reverse()) {
      fs.utimesSync(this.placeOf(path), new Date(), new Date(mtimeMs))
      fs.chmodSync(this.placeOf(path), mode)
    }
  }

  /** Takes away what was restored, and nothing that another process put in the same folder. */
  async remove(): Promise<void> {
    if (this.open) fs.closeSync(this.open.file)
    this.open = undefined
    for (const place of this.isTemporary ? [this.root] : this.created.map((path) => this.placeOf(path)))
      await removeTree(place)
  }

  private closeFile(): void {
    const { file, entry } = this.open!
    fs.fchmodSync(file, entry.mode)
    fs.futimesSync(file, Date.now() / 1000, new Date(entry.mtimeMs))
    this.open = undefined
    fs.closeSync(file)
  }

  private note(path: string): void {
    if (!path.includes('/')) this.created.push(path)
  }

  private placeOf(path: string): string {
    return `${this.root}/${path}`
  }
}

/** Also where folders are read-only. One entry at a time, as `fs.rm` would hold a request for each at once. */
async function removeTree(place: string): Promise<void> {
  const stats = fs.lstatSync(place, { throwIfNoEntry: false })
  if (!stats?.isDirectory()) return stats && fs.unlinkSync(place)
  fs.chmodSync(place, 0o700)
  for (const entry of await fs.promises.readdir(place, { withFileTypes: true })) {
    if (entry.isDirectory()) await removeTree(join(place, entry.name))
    else fs.unlinkSync(join(place, entry.name))
  }
  fs.rmdirSync(place)
}
