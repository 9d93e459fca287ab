/** As Markdown, so that it can go into the docs as it is. */
export function printTable(head, rows) {
  const cell = (value) => (typeof value === 'number' ? value.toLocaleString('en') : (value ?? ''))
  const line = (cells) => `| ${cells.map(cell).join(' | ')} |`
  console.log([line(head), `|${'---|'.repeat(head.length)}`, ...rows.map(line), ''].join('\n'))
}
