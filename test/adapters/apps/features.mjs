// What the pages' examples do not reach, on each framework's real tools.
import assert from 'node:assert/strict'
import { tool as langChainTool } from '@langchain/core/tools'
import { createTool } from '@mastra/core/tools'
import { Agent, run, tool as openAiTool } from '@openai/agents-core'
import { generateText, stepCountIs, tool as aiTool } from 'ai'
import * as langGraph from 'holdpoint/langgraph'
import * as mastra from 'holdpoint/mastra'
import * as openAi from 'holdpoint/openai-agents'
import * as ai from 'holdpoint/vercel-ai'
import { z } from 'zod'
import { model as openAiModel } from './openai-agents.mjs'
import { languageModel } from './script.mjs'
import { gate } from './shared.mjs'

const as = (name, more) => ({ user: crypto.randomUUID(), names: { refund: name }, ...more })
const promptOf = (input) => JSON.stringify([JSON.stringify(input)])
const statusOf = async (last) => (await gate.getAction(ai.executionOf(last).actionId)).status
const schema = z.object({ orderId: z.string(), amount: z.number() })
const input = { orderId: 'A-1', amount: 200 }

async function askAi(refund, options, args = input) {
  const tools = ai.guardTools(gate, { refund }, options)
  return (await generateText({ model: languageModel, tools, prompt: promptOf(args), stopWhen: stepCountIs(2) })).text
}

const streaming = aiTool({
  inputSchema: z.object({ at: z.string().transform((text) => new Date(text)) }),
  async *execute({ at }, options) {
    yield 'started'
    yield `${at.getUTCFullYear()} ${await statusOf(options)}`
  },
  toModelOutput: ({ output }) => ({ type: 'text', value: output.toUpperCase() }),
})
assert.equal(await askAi(streaming, as('free'), { at: '2030-06-01' }), '["2030 EXECUTING"]')
assert.match(await askAi(streaming, as('unlisted'), { at: '2030-06-01' }), /denied by policy/)
const byOrder = as('free', { resource: ({ input }) => input.order.id })
assert.match(await askAi(streaming, byOrder, { at: '2030-06-01' }), /name no resource/)
assert.throws(() => ai.guardTools(gate, { remote: aiTool({ inputSchema: schema }) }, as('free')), /has no execute/)
assert.throws(() => ai.guardTools(gate, {}, {}), /needs a user/)

const typed = openAiTool({
  name: 'refund',
  description: '',
  parameters: schema,
  outputSchema: z.object({ status: z.string() }),
  execute: async (_input, _run, details) => ({ status: await statusOf(details) }),
})
async function askOpenAi(options) {
  const agent = new Agent({ name: 'Support', model: openAiModel, tools: openAi.guardTools(gate, [typed], options) })
  return (await run(agent, promptOf(input))).finalOutput
}
assert.match(await askOpenAi(as('free')), /executing/)
assert.match(await askOpenAi(as('unlisted')), /denied by policy/)

const fields = { name: 'refund', schema, responseFormat: 'content_and_artifact' }
const withArtifact = langChainTool(async (_input, config) => [await statusOf(config), { rows: 1 }], fields)
const call = { type: 'tool_call', id: 'call_0', name: 'refund', args: input }
const chained = (options) => langGraph.guardTools(gate, [withArtifact], options)[0]
const { content, artifact } = await chained(as('free')).invoke(call)
assert.deepEqual([content, artifact], ['executing', { rows: 1 }])
assert.match((await chained(as('unlisted')).invoke(call)).content, /denied by policy/)
await assert.rejects(chained(as('free')).invoke(input), /needs a tool call's id/)

const inMastra = createTool({ id: 'refund', inputSchema: schema, execute: (_input, context) => statusOf(context) })
const guarded = mastra.guardTools(gate, { refund: inMastra }, as('free')).refund
assert.equal(await guarded.execute(input, { agent: { toolCallId: 'call_0' } }), 'executing')
const suspending = createTool({ id: 'refund', suspendSchema: schema, execute: () => 'ran' })
assert.throws(() => mastra.guardTools(gate, { suspending }, as('free')), /suspends itself/)

// Every adapter's call finds the one action that has expired.
const brief = as('refund.issue', { expiresInMs: 1000, onPending: ({ actionId }) => gate.waitForDecision(actionId) })
const plain = aiTool({ inputSchema: schema, execute: () => 'ran' })
await askAi(plain, brief)
const lapsed = mastra.guardTools(gate, { refund: inMastra }, brief).refund
for (const told of [
  await askAi(plain, brief),
  await askOpenAi(brief),
  (await chained(brief).invoke(call)).content,
  (await lapsed.execute(input, { agent: { toolCallId: 'call_0' } })).message,
])
  assert.match(told, /expired before it could run/)

await gate.close()
console.log('done')
