import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'

/** Takes OTLP/HTTP requests in their JSON form, and keeps each span with its attributes as a plain object. */
export async function startReceiver(status = 200) {
  const plain = (pairs) => Object.fromEntries(pairs.map(({ key, value }) => [key, Object.values(value)[0]]))
  const msOf = (nanos) => Number(BigInt(nanos) / 1_000_000n)
  const spans = []
  const server = createServer(async (request, response) => {
    const { resourceSpans } = (await json(request)) as any
    for (const { resource, scopeSpans } of resourceSpans) {
      for (const span of scopeSpans.flatMap((scope) => scope.spans)) {
        spans.push({
          ...span,
          path: request.url,
          resource: plain(resource.attributes),
          attributes: plain(span.attributes),
          startMs: msOf(span.startTimeUnixNano),
          endMs: msOf(span.endTimeUnixNano),
        })
      }
    }
    response.writeHead(status, { 'content-type': 'application/json' }).end('{}')
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const stop = () => (server.close(), server.closeAllConnections())
  return { spans, url: `http://127.0.0.1:${(server.address() as any).port}`, stop }
}

/** Prometheus text, as values by series. */
export function samplesOf(text) {
  const lines = [...text.matchAll(/^([a-z].*) (\S+)$/gm)]
  return Object.fromEntries(lines.map(([, series, value]) => [series, Number(value)]))
}

/** The whole lines that a process has logged so far. */
export function linesOf(stderr) {
  return stderr
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line))
}
