/** Whether `text` fits `pattern`, in which `*` stands for any text. It never backtracks. */
export function matches(pattern: string, text: string): boolean {
  if (!pattern.includes('*')) return pattern === text
  const [first, ...middle] = pattern.split('*') as [string, ...string[]]
  const last = middle.pop()!
  if (!text.startsWith(first)) return false
  let position = first.length
  for (const part of middle) {
    const found = text.indexOf(part, position)
    if (found < 0) return false
    position = found + part.length
  }
  return text.length - last.length >= position && text.endsWith(last)
}
