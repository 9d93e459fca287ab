import { hash } from 'node:crypto'
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'

/** What a later process needs in order to report an outcome. It is never used to ask for "go". */
interface Attempt {
  actionId: string
  attemptId: string
}

const KEEP_MS = 86_400_000

/** Carries an attempt from the hook before a tool to the hook after it. */
export class AttemptFile {
  private readonly folder = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'holdpoint', 'attempts')
  private readonly file: string

  constructor(...call: string[]) {
    this.file = join(this.folder, hash('sha256', JSON.stringify(call)))
  }

  /** Called before the gate is asked, so that a folder which cannot be made spends no approval. */
  makeRoom(): void {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 })
    for (const file of readdirSync(this.folder).map((name) => join(this.folder, name))) {
      const savedAt = statSync(file, { throwIfNoEntry: false })?.mtimeMs
      if (savedAt && Date.now() - savedAt > KEEP_MS) rmSync(file, { force: true })
    }
  }

  save({ actionId, attemptId }: Attempt): void {
    writeFileSync(this.file, JSON.stringify({ actionId, attemptId }), { mode: 0o600 })
  }

  read(): Attempt | undefined {
    return existsSync(this.file) ? (JSON.parse(readFileSync(this.file, 'utf8')) as Attempt) : undefined
  }

  remove(): void {
    rmSync(this.file, { force: true })
  }
}
