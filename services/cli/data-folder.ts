import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { KeyFolder } from '#keys'
import { HoldpointError, messageOf } from '#protocol'

const FORMAT = 1
const MARKER = 'format.json'
const STORES = ['jetstream', 'postgres']

/** What a running `up` tells the other commands. */
export interface Running {
  pid: number
  url: string
  natsUrl: string
  configFile: string
}

export class DataFolder {
  readonly path: string
  readonly keys: KeyFolder

  constructor(path: string) {
    this.path = resolve(path)
    this.keys = new KeyFolder(this.file('keys'))
  }

  file(name: string): string {
    return join(this.path, name)
  }

  /** Makes the keys of a new folder, and gives whether it was new. A folder with data never gets new ones. */
  prepare(): boolean {
    const isMarked = existsSync(this.file(MARKER))
    const isNew = !this.keys.exists
    if (isNew && (isMarked || STORES.some((store) => existsSync(this.file(store))))) {
      throw new HoldpointError(
        'key_missing',
        `${this.keys.path} is missing, and the data beside it cannot be read without it. Restore it from your backup, or choose another data folder.`,
      )
    }
    if (isNew) this.keys.create()
    const { id } = this.ownKeys()
    if (!isMarked) {
      if (!existsSync(this.file('.gitignore'))) this.write('.gitignore', '*\n')
      this.write(MARKER, `${JSON.stringify({ format: FORMAT, keys: id })}\n`)
    }
    return isNew
  }

  /**
   * The keys, once they are known to be the ones that the folder was written with. Given others, nats-server would pass
   * over the streams that it cannot decrypt, and a token or a public key would be another gate's.
   */
  ownKeys(): KeyFolder {
    const marker = this.read<{ format: number; keys: string }>(MARKER)
    if (marker && marker.format !== FORMAT) {
      throw new HoldpointError(
        'format_unsupported',
        `${this.path} has format ${marker.format}; this release reads ${FORMAT}`,
      )
    }
    if (!marker || marker.keys === this.keys.id) return this.keys
    throw new HoldpointError(
      'key_mismatch',
      `${this.keys.path} does not hold the keys that ${this.path} was written with`,
    )
  }

  /** After `kill -9` the record stays behind, and its port may be anyone's by now. So the process must be alive, and ours. */
  running(): Running | undefined {
    const running = this.read<Running>('up.json')
    try {
      return running && process.kill(running.pid, 0) ? running : undefined
    } catch {
      return undefined
    }
  }

  announce(running: Running | undefined): void {
    if (running) this.write('up.json', `${JSON.stringify(running)}\n`)
    else rmSync(this.file('up.json'), { force: true })
  }

  write(name: string, text: string): void {
    const draft = this.file(`${name}.${process.pid}`)
    writeFileSync(draft, text, { mode: 0o600, flush: true })
    renameSync(draft, this.file(name))
  }

  private read<Value>(name: string): Value | undefined {
    try {
      return existsSync(this.file(name)) ? (JSON.parse(readFileSync(this.file(name), 'utf8')) as Value) : undefined
    } catch (cause) {
      throw new HoldpointError('format_unsupported', `Cannot read ${this.file(name)}: ${messageOf(cause)}`, { cause })
    }
  }
}
