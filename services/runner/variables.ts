import { readFile, rm, stat } from 'node:fs/promises'
import { checkVariables } from '#pipelines'
import { HoldpointError } from '#protocol'

const MAX_FILE_BYTES = 1024 * 1024
const INHERITED = /^(PATH|LANG|LANGUAGE|LC_\w+|TZ|USER|LOGNAME)$/

/** All that steps get of the runner's own environment. */
export function inheritedEnvironment(passed: string[]): Record<string, string> {
  for (const name of passed) {
    if (name.startsWith('HOLDPOINT_'))
      throw new HoldpointError('usage', `${name} is the runner's own, and not for steps`)
    if (process.env[name] === undefined) throw new HoldpointError('usage', `--env names ${name}, which is not set`)
  }
  const entries = Object.entries(process.env).filter(([name]) => INHERITED.test(name) || passed.includes(name))
  return Object.fromEntries(entries) as Record<string, string>
}

/** Adds the `NAME=value` lines that a step wrote to `$HOLDPOINT_ENV`, and removes the file. */
export async function withVariablesFrom(file: string, before: Record<string, string>): Promise<Record<string, string>> {
  const found = await stat(file).catch(() => undefined)
  if (!found) return before
  if (!found.isFile() || found.size > MAX_FILE_BYTES)
    throw new HoldpointError('pipeline_invalid', `$HOLDPOINT_ENV must be a file of at most ${MAX_FILE_BYTES} bytes`)
  const lines = (await readFile(file, 'utf8')).split(/\r?\n/)
  await rm(file)
  const entries = lines.flatMap((line, index) => {
    const cut = line.indexOf('=')
    if (cut > 0) return [[line.slice(0, cut), line.slice(cut + 1)] as const]
    if (line.trim() === '') return []
    throw new HoldpointError('pipeline_invalid', `Line ${index + 1} of $HOLDPOINT_ENV is not NAME=value`)
  })
  return checkVariables({ ...before, ...Object.fromEntries(entries) })
}
