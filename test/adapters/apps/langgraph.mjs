import { deserialize, serialize } from 'node:v8'
import { BaseChatModel } from '@langchain/core/language_models/chat_models'
import { AIMessage } from '@langchain/core/messages'
import { MemorySaver } from '@langchain/langgraph'
import { callsIn } from './script.mjs'

export * from './shared.mjs'

class ScriptedModel extends BaseChatModel {
  _llmType() {
    return 'scripted'
  }

  bindTools() {
    return this
  }

  async _generate(messages) {
    const results = messages.filter(({ type }) => type === 'tool').map(({ content }) => content)
    const calls = callsIn(messages[0].text).map(({ id, json }) => ({ id, name: 'refund', args: JSON.parse(json) }))
    const message = new AIMessage(results.length ? JSON.stringify(results) : { content: '', tool_calls: calls })
    return { generations: [{ text: message.text, message }] }
  }
}

export const model = new ScriptedModel({})
export const checkpointer = new MemorySaver()

export const disk = {
  read: () => serialize({ storage: checkpointer.storage, writes: checkpointer.writes }).toString('base64'),
  write: (saved) =>
    Object.assign(checkpointer, saved ? deserialize(Buffer.from(saved, 'base64')) : { storage: {}, writes: {} }),
}
