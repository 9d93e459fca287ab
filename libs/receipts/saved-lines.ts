/** Text that is cut anywhere. */
export type Pieces = AsyncIterable<string> | Iterable<string>

/** Far more than any receipt. It keeps memory bounded on a file that has no line ends. */
export const MAX_LINE_LENGTH = 4 * 1024 * 1024

/** The lines of a saved file, some at a time. A byte order mark, CRLF and blank lines are not part of any receipt. */
export async function* linesIn(pieces: Pieces): AsyncGenerator<string[]> {
  const tidy = (lines: string[]): string[] => lines.map((line) => line.trim()).filter((line) => line !== '')
  let rest = ''
  for await (const piece of typeof pieces === 'string' ? [pieces] : pieces) {
    const lines = piece.split('\n')
    lines[0] = rest + lines[0]
    rest = lines.pop()!
    yield tidy(lines)
    // It is padded, so that it cannot be a good line and white space, and leave the rest of the file unread.
    if (rest.length > MAX_LINE_LENGTH) return void (yield [`${rest}…`])
  }
  yield tidy([rest])
}
