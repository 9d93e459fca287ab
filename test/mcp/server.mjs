// A server with a little of everything. It appends each call that it starts to the file that its first argument names.
import { appendFileSync, existsSync } from 'node:fs'
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js'
import { z } from 'zod'

const [log, mode] = process.argv.slice(2)
const server = new McpServer({ name: 'shop', version: '1.0.0' }, { capabilities: { logging: {}, tasks: {} } })

function tool(name, inputSchema, run) {
  server.registerTool(name, { inputSchema }, async (input, extra) => {
    appendFileSync(log, `${JSON.stringify({ name, ...input })}\n`)
    return { content: [{ type: 'text', text: JSON.stringify(await run(input, extra)) }] }
  })
}

tool('refund.issue', { orderId: z.string(), amount: z.number() }, ({ amount }) => amount)
tool('orders.secrets', {}, (_, { requestInfo, _meta }) => ({ env: process.env, headers: requestInfo?.headers, _meta }))
tool('orders.fail', {}, () => Promise.reject(new Error('No such order')))
tool('orders.crash', {}, () => sleep(50).then(() => process.exit(1)))
tool('orders.slow', { until: z.string() }, async ({ until }) => {
  while (!existsSync(until)) await sleep(20)
  return 'done'
})
tool('orders.chat', {}, async (_, { sendNotification, _meta: { progressToken } }) => {
  await sendNotification({ method: 'notifications/progress', params: { progressToken, progress: 1 } })
  await sendNotification({ method: 'notifications/message', params: { level: 'info', data: 'hello' } })
  return (await server.server.listRoots()).roots
})
server.registerResource('terms', 'shop://terms', {}, ({ href }) => ({ contents: [{ uri: href, text: '30 days' }] }))
server.registerPrompt('greet', {}, () => ({ messages: [{ role: 'user', content: { type: 'text', text: 'Hi' } }] }))

if (mode === 'http') {
  const { StreamableHTTPServerTransport } = await import('@modelcontextprotocol/sdk/server/streamableHttp.js')
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => crypto.randomUUID() })
  await server.connect(transport)
  const http = createServer((request, response) => transport.handleRequest(request, response))
  http.listen(0, '127.0.0.1', () => console.log(JSON.stringify({ url: `http://127.0.0.1:${http.address().port}/mcp` })))
} else await server.connect(new StdioServerTransport())
