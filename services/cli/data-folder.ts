import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { KeyFolder } from '#keys'
import { HoldpointError, messageOf } from '#protocol'

const FORMAT = 1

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

  /**
   * Makes the keys of a new folder. A folder with data never gets new ones, and must hold the very keys that it was
   * written with: given others, nats-server would pass over the streams that it cannot decrypt. Gives whether it was new.
   */
  prepare(): boolean {
    const marker = this.read<{ format: number; keys: string }>('format.json')
    if (marker && marker.format !== FORMAT) {
      throw new HoldpointError(
        'format_unsupported',
        `${this.path} has format ${marker.format}; this release reads ${FORMAT}`,
      )
    }
    const isNew = !this.keys.exists
    if (isNew && (marker || existsSync(this.file('jetstream')))) {
      throw new HoldpointError(
        'key_missing',
        `${this.keys.path} is missing, and the data beside it cannot be read without it. Restore it from your backup.`,
      )
    }
    if (isNew) this.keys.create()
    if (marker && marker.keys !== this.keys.id) {
      throw new HoldpointError(
        'key_mismatch',
        `${this.keys.path} does not hold the keys that ${this.path} was written with`,
      )
    }
    if (!marker) {
      this.write('.gitignore', '*\n')
      this.write('format.json', `${JSON.stringify({ format: FORMAT, keys: this.keys.id })}\n`)
    }
    return isNew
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
