import type { Command } from 'commander'
import { addAgentOptions } from '../agent.js'
import { run, wholeNumber } from '../context.js'
import type { ProxyOptions } from '../mcp/proxy.js'

export function addMcpCommands(program: Command): void {
  addAgentOptions(program.command('mcp'))
    .description('put an MCP server behind the gate')
    .argument('[command...]', "the server's command, after --")
    .option('--resource <resource>', 'the resource of every call')
    .option('--upstream <url>', 'a Streamable HTTP server, in place of a command')
    .option('--listen <port>', 'serve Streamable HTTP on loopback, in place of stdio', wholeNumber(0, 65_535))
    .action(
      run(async (context, command: string[], options: ProxyOptions) =>
        (await import('../mcp/proxy.js')).proxy(context, command, options),
      ),
    )
}
