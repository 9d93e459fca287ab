import type { Command } from 'commander'
import { messageOf } from '#protocol'
import { addAgentOptions, type AgentOptions } from '../agent.js'
import { Context, wholeNumber } from '../context.js'
import { block, say } from '../hook/verdict.js'

const TIMEOUT_MS = 1500

/** Claude Code runs the tool if a hook hangs, or ends with any code but 0 or 2. So every way out of here is one of those. */
export function addHookCommands(program: Command): void {
  addAgentOptions(program.command('hook'))
    .description("answer Claude Code's PreToolUse hook, and record outcomes from its PostToolUse hooks")
    .option('--timeout <ms>', 'deny once the process is this old', wholeNumber(1, 600_000), TIMEOUT_MS)
    .exitOverride((error) => (error.exitCode === 0 ? process.exit(0) : fail(error)))
    .action(async function (options: AgentOptions & { timeout: number }) {
      process.on('uncaughtException', fail)
      process.stdout.prependListener('error', fail)
      for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => fail(`It got ${signal}`))
      setTimeout(
        () => fail(`The gate gave no answer within ${options.timeout} ms`),
        Math.max(0, options.timeout - performance.now()),
      )
      try {
        const { answer } = await import('../hook/answer.js')
        await say(await answer(new Context(this), options))
      } catch (error) {
        fail(error)
      }
    })
}

/** Whether `hook` is the command, or would be had an unset variable not left `--data` or `--config` without its value. */
export function isHookCall(args: string[]): boolean {
  const isWord = (arg: string, index: number): boolean =>
    arg === 'hook' || !(arg.startsWith('-') || /^--(data|config)$/.test(args[index - 1] ?? ''))
  return args.find(isWord) === 'hook'
}

function fail(error: unknown): never {
  return block(messageOf(error))
}
