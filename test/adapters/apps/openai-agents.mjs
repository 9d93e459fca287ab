import { setTracingDisabled, Usage } from '@openai/agents-core'
import { callsIn } from './script.mjs'

export * from './shared.mjs'

setTracingDisabled(true)

export const model = {
  async getResponse({ input }) {
    const results = input.filter(({ type }) => type === 'function_call_result')
    const text = JSON.stringify(results.map(({ output }) => output.text))
    const output = results.length
      ? [{ type: 'message', role: 'assistant', status: 'completed', content: [{ type: 'output_text', text }] }]
      : callsIn(input[0].content).map(({ id, json }) => ({
          type: 'function_call',
          callId: id,
          name: 'refund',
          arguments: json,
        }))
    return { usage: new Usage(), output }
  },
}
