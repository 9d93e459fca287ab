const [LABEL, PANEL, ROW, TOP] = [230, 290, 26, 34]
const TITLES = { approval: 'Approvals a second', allowed: 'Allowed calls a second' }

/** Two bar charts on one scale, as SVG. */
export function chartOf(results) {
  const workloads = Object.keys(TITLES)
  const most = Math.max(...results.flatMap((result) => workloads.map((workload) => result[workload].perSecond)))
  const text = (x, y, words, more = '') => `<text x="${x}" y="${y}"${more}>${words}</text>`
  const leftOf = (workload) => LABEL + PANEL * workloads.indexOf(workload)
  const rows = results.flatMap((result, index) => {
    const y = TOP + ROW * index
    const bars = workloads.flatMap((workload) => {
      const { perSecond } = result[workload]
      const width = Math.round(((PANEL - 60) * perSecond) / most)
      const fill = result.isPeer ? '#9aa3ad' : '#2563eb'
      return [
        `<rect x="${leftOf(workload)}" y="${y}" width="${width}" height="18" fill="${fill}"/>`,
        text(leftOf(workload) + width + 6, y + 14, perSecond.toLocaleString('en')),
      ]
    })
    return [text(LABEL - 10, y + 14, result.name, ' text-anchor="end"'), ...bars]
  })
  const size = `width="${LABEL + 2 * PANEL}" height="${TOP + ROW * results.length + 6}"`
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="13" fill="#1f2328">`,
    `<rect ${size} fill="#fff"/>`,
    ...workloads.map((workload) => text(leftOf(workload), 22, TITLES[workload], ' font-weight="bold"')),
    ...rows,
    '</svg>\n',
  ].join('\n')
}
