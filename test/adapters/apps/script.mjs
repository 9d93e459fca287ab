/** A scripted model's prompt is a JSON list of arguments, as texts. Like some real models, it numbers its calls from 0. */
export function callsIn(prompt) {
  return JSON.parse(prompt).map((json, index) => ({ id: `call_${index}`, json }))
}

/** For the AI SDK and Mastra. Once it has tools' results, it says what they were. */
export const languageModel = {
  specificationVersion: 'v3',
  provider: 'scripted',
  modelId: 'scripted',
  supportedUrls: {},
  async doGenerate({ prompt }) {
    const results = prompt.filter(({ role }) => role === 'tool').flatMap(({ content }) => content)
    const calls = callsIn(prompt.find(({ role }) => role === 'user').content[0].text)
    return {
      content: results.length
        ? [{ type: 'text', text: JSON.stringify(results.map(({ output }) => output.value)) }]
        : calls.map(({ id, json }) => ({ type: 'tool-call', toolCallId: id, toolName: 'refund', input: json })),
      finishReason: { unified: results.length ? 'stop' : 'tool-calls' },
      usage: { inputTokens: { total: 1 }, outputTokens: { total: 1 } },
      warnings: [],
    }
  },
}
