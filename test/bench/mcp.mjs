// The time that `holdpoint mcp` adds to an allowed call, beside the bare SDK's for the same action.
import { execFileSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { BenchGate, request } from './gate.mjs'
import { median } from './measure.mjs'

const TARGET = 1.5
const TRIALS = Number(process.argv[2] ?? 500)
const SERVER = `
  import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
  import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js'
  import { z } from 'zod'
  const server = new McpServer({ name: 'bench', version: '1' })
  const inputSchema = { orderId: z.string(), amount: z.number(), note: z.string() }
  server.registerTool('refund.small', { inputSchema }, () => ({ content: [{ type: 'text', text: 'ok' }] }))
  await server.connect(new StdioServerTransport())`

const gate = new BenchGate()

async function toolOf(args, env) {
  const client = new Client({ name: 'bench', version: '1' })
  gate.clients.push(client)
  const cwd = fileURLToPath(new URL('.', import.meta.url))
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env, cwd }))
  return async ({ tool, input }) => (await client.callTool({ name: tool, arguments: input })).content[0].text
}

/** The routes take turns, so that a change in the machine's load meets them all alike. */
async function mediansOf(routes) {
  const times = routes.map(() => [])
  for (let trial = -TRIALS; trial < TRIALS; trial++) {
    for (const [index, route] of routes.entries()) {
      const call = request('refund.small')
      const startedAt = performance.now()
      const result = await route(call)
      if (result !== 'ok') throw new Error(`A call gave ${result}`)
      if (trial >= 0) times[index].push(performance.now() - startedAt)
    }
  }
  return times.map(median)
}

try {
  await gate.up()
  const server = ['--input-type=module', '-e', SERVER]
  const direct = await toolOf(server)
  const token = execFileSync(process.execPath, [...gate.cli, 'token', 'agent', 'bench'], { encoding: 'utf8' })
  const rows = {}
  for (const [link, url] of Object.entries({ nats: gate.natsUrl, http: gate.url })) {
    const sdk = await gate.connect('agent', 'bench', link)
    const proxy = [...gate.cli, 'mcp', '--user', 'customer', '--', process.execPath, ...server]
    const proxied = await toolOf(proxy, { HOLDPOINT_URL: url, HOLDPOINT_TOKEN: token })
    const [sdkMs, directMs, proxiedMs] = await mediansOf([(call) => sdk.run(call, () => 'ok'), direct, proxied])
    const figures = { sdkMs, directMs, proxiedMs, ratio: (proxiedMs - directMs) / sdkMs, target: TARGET }
    rows[link] = Object.fromEntries(Object.entries(figures).map(([name, value]) => [name, Number(value.toFixed(2))]))
  }
  console.table(rows)
} finally {
  await gate.dispose()
}
