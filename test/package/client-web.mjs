// Runs the installed client where there are only web standards: no process, Buffer, setImmediate or Node module.
import { readFileSync } from 'node:fs'
import { pathToFileURL } from 'node:url'
import { createContext, SourceTextModule } from 'node:vm'

const context = createContext({
  ...{ fetch, crypto, performance, atob, AbortController, Blob, TextDecoder, TextEncoder, URL, console, clearTimeout },
  setTimeout: (task, ms) => Number(setTimeout(task, ms)),
})
const modules = new Map()

function link(specifier, { identifier }) {
  const file = import.meta.resolve(specifier, identifier)
  if (!file.includes('node_modules') || /\/nats\//.test(file)) throw new Error(`${identifier} loads ${specifier}`)
  if (!modules.has(file))
    modules.set(file, new SourceTextModule(readFileSync(new URL(file), 'utf8'), { context, identifier: file }))
  return modules.get(file)
}

const agent = `
  import { connect } from '@holdpoint/client'
  import '@holdpoint/client/mastra'
  import '@holdpoint/client/openai-agents'
  import { guardTools } from '@holdpoint/client/vercel-ai'

  const gate = await connect(${process.argv[2]})
  const { free } = guardTools(gate, { free: { execute: ({ word }) => word } }, { user: 'sam' })
  console.log(await free.execute({ word: 'ran' }, { toolCallId: 'call_0' }))`
const main = new SourceTextModule(agent, { context, identifier: pathToFileURL('main.mjs').href })
await main.link(link)
await main.evaluate()
