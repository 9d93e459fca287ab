import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { expect } from '@jest/globals'
import { eventually } from '../support/gate.js'

export const call = (tool, input = {}, more = {}) => ({ tool, input, user: 'sam', ...more })

export async function listen(listener) {
  const server = createServer(listener).listen(0, '127.0.0.1')
  await once(server, 'listening')
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() }
}

/** A server that keeps each request. `answer` gives `[status, body, headers]`, or nothing to hang. */
export async function recorder(answer) {
  const requests = []
  const server = await listen(async (request, response) => {
    const seen = { path: request.url, headers: request.headers, body: await text(request) }
    requests.push(seen)
    const [status, body = '', headers] = answer(seen) ?? []
    if (status) response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(body)
  })
  return { requests, ...server }
}

/** Gives the action once it has these fields. */
export function becomes(client, actionId, fields) {
  return eventually(async () => {
    const action = await client.getAction(actionId)
    expect(action).toMatchObject(fields)
    return action
  })
}

export function refusalOf(promise) {
  return promise.then(
    (value) => Promise.reject(new Error(`Expected a refusal, but got ${JSON.stringify(value)}`)),
    (error) => error,
  )
}
