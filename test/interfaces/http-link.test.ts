import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { expect, test } from '@jest/globals'
import { connect } from 'holdpoint'
import { writeClaims } from '#protocol'

const token = `${writeClaims({ role: 'agent', name: 'bot', tokenId: 't' })}.signature`

// A pack leaves early when it is full, by the count of its calls or by its length.
test.each([
  [1, 0],
  [127, 0],
  [128, 0],
  [300, 0],
  [5, 100_000],
])('each of %i calls of one tick (%i characters) is tried again when a proxy fails it', async (count, length) => {
  const seen = new Set()
  const proxy = createServer(async (request, response) => {
    const ids = (await json(request)).map(({ id }) => id)
    const isNew = !request.url.endsWith('/key') && ids.some((id) => !seen.has(id))
    for (const id of ids) seen.add(id)
    if (isNew) return response.writeHead(502).end()
    response.end(ids.map((id) => `${JSON.stringify({ id, data: { effect: 'allow' } })}\n`).join(''))
  })
  await once(proxy.listen(0, '127.0.0.1'), 'listening')
  const gate = await connect({ url: `http://127.0.0.1:${proxy.address().port}`, token })
  try {
    const request = { tool: 'refund', input: 'x'.repeat(length), user: 'customer' }
    const answers = await Promise.all(Array.from({ length: count }, () => gate.check(request)))
    expect(answers.map(({ effect }) => effect)).toEqual(Array(count).fill('allow'))
  } finally {
    await gate.close()
    proxy.close().closeAllConnections()
  }
})
