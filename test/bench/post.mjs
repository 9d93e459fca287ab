import { Agent, request } from 'node:http'
import { text } from 'node:stream/consumers'

const agent = new Agent({ keepAlive: true, maxFreeSockets: 1024 })

/** One request for one call, with the least that Node can spend on it: `fetch` would be the bottleneck. */
export function post(url, body, headers = {}) {
  return new Promise((resolve, reject) => {
    const options = { method: 'POST', agent, headers: { 'content-type': 'application/json', ...headers } }
    const onResponse = (response) => {
      if (response.statusCode >= 300) return void text(response).then((why) => reject(new Error(why)), reject)
      let answer = ''
      response.on('data', (chunk) => (answer += chunk)).on('end', () => resolve(answer && JSON.parse(answer)))
    }
    request(url, options, onResponse).on('error', reject).end(JSON.stringify(body))
  })
}
