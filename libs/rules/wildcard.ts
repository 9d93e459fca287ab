/** Whether `text` fits `pattern`, in which `*` stands for any text. It never backtracks. */
export function matches(pattern: string, text: string): boolean {
  let position = pattern.indexOf('*')
  if (position < 0) return pattern === text
  if (!text.startsWith(pattern.slice(0, position))) return false
  const middle = pattern.slice(position + 1).split('*')
  const last = middle.pop()!
  for (const part of middle) {
    const found = text.indexOf(part, position)
    if (found < 0) return false
    position = found + part.length
  }
  return text.length - last.length >= position && text.endsWith(last)
}
