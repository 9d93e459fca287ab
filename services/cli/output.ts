import { once } from 'node:events'
import { HoldpointError, messageOf } from '#protocol'

/** Characters that a terminal would obey or hide: controls, direction marks, fillers, selectors and line separators. */
const UNSEEN = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu

function escapeUnits(character: string): string {
  return character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

/** One line of text that shows all of itself and does nothing else. */
export function visible(text: string): string {
  return text.replace(UNSEEN, escapeUnits)
}

/** The same for text whose line breaks are our own. JSON stays valid, and equal. */
function visibleLines(text: string): string {
  return text.split('\n').map(visible).join('\n')
}

export function print(text: string): void {
  process.stdout.write(`${visibleLines(text)}\n`)
}

export function note(text: string): void {
  process.stderr.write(`${visibleLines(text)}\n`)
}

/** Writes exact bytes, and waits for a slow reader. */
export async function pour(text: string): Promise<void> {
  if (!process.stdout.write(process.stdout.isTTY ? visibleLines(text) : text)) await once(process.stdout, 'drain')
}

/** A failed system call, such as a folder that cannot be written, is for the person to mend and is no fault of the gate. */
export function codedError(error: unknown): HoldpointError {
  if (error instanceof HoldpointError) return error
  return new HoldpointError(
    (error as NodeJS.ErrnoException | undefined)?.syscall ? 'usage' : 'internal',
    messageOf(error),
  )
}

export function printError(error: unknown, asJson: boolean): void {
  const wireError = codedError(error).toJSON()
  if (asJson) return note(JSON.stringify({ error: wireError }))
  const { code, message, issues = [] } = wireError
  // A message that has issues ends by listing them. Several are easier to read a line each.
  const listed = issues.map(({ path, message }) => (path ? `${path}: ${message}` : message))
  const lead = message.slice(0, -listed.join('; ').length - 1)
  const lines = issues.length > 1 ? [lead, ...listed] : message.split('\n')
  // Indented, so that text which a message quotes cannot pass for a line of output.
  note(`Error (${code}): ${lines.map(visible).join('\n  ')}`)
}

type Cell = string | number | undefined

export function table(rows: Cell[][]): string {
  const cells = rows.map((row) => row.map((cell) => visible(String(cell ?? ''))))
  const widths =
    cells[0]?.map((_, column) => cells.reduce((widest, row) => Math.max(widest, row[column]!.length), 0)) ?? []
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column]!))
        .join('  ')
        .trimEnd(),
    )
    .join('\n')
}

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
] as const

/** Such as `5m ago` or `in 23h`. */
export function relative(time: string): string {
  const ms = Date.parse(time) - Date.now()
  const [unit, size] = UNITS.find(([, size]) => Math.abs(ms) >= 2 * size) ?? UNITS[3]
  const span = `${Math.floor(Math.abs(ms) / size)}${unit}`
  return ms > 0 ? `in ${span}` : `${span} ago`
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`
}
