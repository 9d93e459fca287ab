import type { ListToolsResult, Tool } from '@modelcontextprotocol/sdk/types.js'
import { Ajv, type ValidateFunction } from 'ajv'
import { Ajv2020 } from 'ajv/dist/2020.js'
import { LRUCache } from 'lru-cache'
import { refusal, type Reply } from './replies.js'

const MAX_PAGES = 100
const LENIENT = {
  strict: false,
  validateSchema: false,
  validateFormats: false,
  allErrors: true,
  logger: false,
} as const

/** By a schema's text. One that cannot be compiled is `false`, and is left to its server. */
const validators = new LRUCache<string, ValidateFunction | false>({
  max: 1000,
  memoMethod(text) {
    const schema = JSON.parse(text) as { $schema?: string }
    try {
      return new (/draft-0\d/.test(String(schema.$schema)) ? Ajv : Ajv2020)(LENIENT).compile({
        ...schema,
        $async: false,
      })
    } catch {
      return false
    }
  },
})

/** The tools that a server lists, so that nobody is asked to approve a call which it would refuse. */
export class ToolList {
  private tools?: Map<string, Tool>

  forget(): void {
    this.tools = undefined
  }

  /** The answer to a call that is not worth deciding. */
  async faultOf(
    name: string,
    input: unknown,
    list: (page: { cursor?: string }) => Promise<Reply>,
  ): Promise<Reply | undefined> {
    if (this.tools && !this.check(this.tools, name, input)) return undefined
    // Not every server says when its tools change, so a call is refused only on a fresh list.
    const tools = new Map<string, Tool>()
    let cursor: string | undefined
    for (let page = 0; page === 0 || (cursor && page < MAX_PAGES); page++) {
      const reply = await list({ cursor })
      if ('error' in reply) return refusal('unavailable', `The server's tools cannot be listed: ${reply.error.message}`)
      const listed = reply.result as Partial<ListToolsResult>
      for (const tool of listed.tools ?? []) tools.set(tool.name, tool)
      cursor = listed.nextCursor
    }
    const fault = this.check((this.tools = tools), name, input)
    return fault === undefined ? undefined : refusal('invalid', fault)
  }

  private check(tools: Map<string, Tool>, name: string, input: unknown): string | undefined {
    const tool = tools.get(name)
    if (!tool) return `The server has no tool named ${JSON.stringify(name)}.`
    const validate = validators.memo(JSON.stringify(tool.inputSchema ?? {}))
    if (!validate || validate(input)) return undefined
    const issues = validate
      .errors!.slice(0, 20)
      .map(({ instancePath, message, params }) =>
        [`arguments${instancePath}`, message, params.additionalProperty as unknown].filter(Boolean).join(' '),
      )
    return `Correct its arguments and try again: ${issues.join('; ')}.`
  }
}
