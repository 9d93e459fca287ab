// This is only compiled.
import { tool as langChainTool } from '@langchain/core/tools'
import { ToolNode } from '@langchain/langgraph/prebuilt'
import { createTool } from '@mastra/core/tools'
import { Agent, tool as openAiTool, type RunToolApprovalItem } from '@openai/agents-core'
import { generateText, tool as aiTool } from 'ai'
import { connect } from 'holdpoint'
import * as langGraph from 'holdpoint/langgraph'
import * as mastra from 'holdpoint/mastra'
import * as openAi from 'holdpoint/openai-agents'
import * as ai from 'holdpoint/vercel-ai'
import { z } from 'zod'
import type config from './holdpoint.config.js'

const gate = await connect<typeof config>()
const schema = z.object({ amount: z.number() })
const execute = async ({ amount }: { amount: number }) => amount
const options: ai.GuardToolsOptions = { user: ({ context }) => context.user }

const tools = ai.guardTools(gate, { refund: aiTool({ inputSchema: schema, execute }) }, options)
const [call] = (await generateText({ model: 'any', tools, prompt: '' })).staticToolCalls
// @ts-expect-error: the amount is a number
export const amount: string = call.input.amount

const inOpenAi = openAiTool({ name: 'refund', description: '', parameters: schema, execute })
new Agent({ name: 'Support', tools: openAi.guardTools(gate, [inOpenAi], options) })
export const areMalformed = (items: RunToolApprovalItem[]) => items.every(openAi.isMalformed)

const chained = langGraph.guardTools(gate, [langChainTool(execute, { name: 'refund', schema })], options)
new ToolNode(chained)
// @ts-expect-error: the amount is a number
await chained[0].invoke({ amount: 'all' })

const refund = createTool({ id: 'refund', description: '', inputSchema: schema, execute })
export const same: typeof refund = mastra.guardTools(gate, { refund }, options).refund
