// What each adapter adds to an allowed call, against the bare SDK in the same run, and the client's import time.
import { execFileSync } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { QUIET } from '../adapters/quiet.mjs'
import { BenchGate, request } from './gate.mjs'
import { median } from './measure.mjs'

Object.assign(process.env, QUIET)

const WARM_UP = 100
const ROUNDS = Number(process.argv[2] ?? 500)

const { z } = await import('zod')
const [ai, openAi, langChain, mastra] = await Promise.all(
  ['ai', '@openai/agents-core', '@langchain/core/tools', '@mastra/core/tools'].map((name) => import(name)),
)
const schema = z.object({ orderId: z.string(), amount: z.number(), note: z.string() })
const execute = () => 'ok'
const options = { user: 'customer', names: { refund: 'refund.small' } }

/** Each framework's tool, and the steps by which the framework calls one. */
const frameworks = {
  'vercel-ai': {
    tools: { refund: ai.tool({ inputSchema: schema, execute }) },
    async call({ refund }, input, toolCallId) {
      await refund.needsApproval?.(input, { toolCallId })
      return refund.execute(input, { toolCallId })
    },
  },
  'openai-agents': {
    tools: [openAi.tool({ name: 'refund', description: '', parameters: schema, execute })],
    async call([refund], input, callId) {
      const run = new openAi.RunContext()
      await refund.needsApproval(run, input, callId)
      return refund.invoke(run, JSON.stringify(input), { toolCall: { callId } })
    },
  },
  langgraph: {
    tools: [langChain.tool(execute, { name: 'refund', schema })],
    call: async ([refund], args, id) => (await refund.invoke({ type: 'tool_call', name: 'refund', args, id })).content,
  },
  mastra: {
    tools: { refund: mastra.createTool({ id: 'refund', inputSchema: schema, execute }) },
    call: ({ refund }, input, toolCallId) => refund.execute(input, { agent: { toolCallId } }),
  },
}

async function compare(gate) {
  const ways = { sdk: (input) => gate.run({ tool: 'refund.small', input, user: 'customer' }, execute) }
  for (const [name, { tools, call }] of Object.entries(frameworks)) {
    const guarded = (await import(`holdpoint/${name}`)).guardTools(gate, tools, options)
    ways[name] = (input) => call(guarded, input, randomUUID())
    ways[`${name} alone`] = (input) => call(tools, input, randomUUID())
  }
  // They take turns, so that a change in the machine's load falls on all alike.
  const times = Object.fromEntries(Object.keys(ways).map((name) => [name, []]))
  for (let round = -WARM_UP; round < ROUNDS; round++) {
    for (const [name, way] of Object.entries(ways)) {
      const { input } = request('refund.small')
      const startedAt = performance.now()
      if ((await way(input)) !== 'ok') throw new Error(`${name} did not run its tool`)
      if (round >= 0) times[name].push(performance.now() - startedAt)
    }
  }
  const row = (ms) => ({ addedMs: Number(ms.toFixed(2)), ratio: Number((ms / median(times.sdk)).toFixed(2)) })
  const rows = Object.keys(frameworks).map((name) => [name, row(median(times[name]) - median(times[`${name} alone`]))])
  return { sdk: row(median(times.sdk)), ...Object.fromEntries(rows) }
}

const gate = new BenchGate()
try {
  await gate.up()
  for (const link of ['nats', 'http']) {
    console.log(`Over ${link}, the median of ${ROUNDS} allowed calls (target: a ratio of at most 1.5)`)
    console.table(await compare(await gate.connect('agent', 'bench', link)))
  }
} finally {
  await gate.dispose()
}

// @holdpoint/client is these same files.
const timed = `const at = performance.now(); await import('holdpoint'); await import('holdpoint/vercel-ai'); console.log(performance.now() - at)`
const importMs = Array.from({ length: 9 }, () =>
  Number(execFileSync(process.execPath, ['--input-type=module', '-e', timed])),
)
console.log(`Importing the client and an adapter: ${median(importMs).toFixed(0)} ms (target: under 100)`)
