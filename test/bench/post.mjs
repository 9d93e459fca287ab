// Node's own `fetch`, which the SDK uses, is loaded first. Otherwise it would take this undici's connections as its own.
void Response
const { Agent, request } = await import('undici')
const dispatcher = new Agent()

/** One request for one call. `fetch`, and even `node:http`, would take so much of the machine as to set the rate. */
export async function post(url, body, headers = {}) {
  const options = { dispatcher, method: 'POST', headers: { 'content-type': 'application/json', ...headers } }
  const response = await request(url, { ...options, body: JSON.stringify(body) })
  const answer = await response.body.text()
  if (response.statusCode >= 300) throw new Error(answer)
  return answer && JSON.parse(answer)
}
