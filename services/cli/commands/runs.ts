import { InvalidArgumentError, type Command } from 'commander'
import { limits } from '#protocol'
import { run, wholeNumber } from '../context.js'
import type * as runner from '../runs/runner.js'
import type * as submitting from '../runs/submit.js'
import { cancelRun, listRuns, showLogs, showRun } from '../runs/watch.js'

function variable(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const cut = text.indexOf('=')
  if (cut < 1) throw new InvalidArgumentError('It must be NAME=value.')
  return { ...earlier, [text.slice(0, cut)]: text.slice(cut + 1) }
}

export function addRunCommands(program: Command): void {
  const agent = ['--agent <name>', "the agent to act as (default: HOLDPOINT_TOKEN's)"] as const
  program
    .command('run')
    .description('submit a pipeline')
    .argument('<file>')
    .option(...agent)
    .requiredOption('--user <name>', 'the person that it is for')
    .option('--tenant <name>')
    .option('--workspace <dir>', "the folder that its steps start with (default: the file's)")
    .option('--var <name=value>', 'set a variable; may be repeated', variable)
    .option('--follow', 'print its output until it ends, and fail if it does')
    .action(
      run(async (context, file: string, options: submitting.SubmitOptions) =>
        (await import('../runs/submit.js')).submit(context, file, options),
      ),
    )

  program
    .command('runner')
    .description("execute an agent's runs")
    .option(...agent)
    .option('--slots <number>', 'how many segments run at once', wholeNumber(1, limits.pageSize), 1)
    .option('--work <dir>', "where segments get their folders (default: the system's temporary folder)")
    .option('--env <name>', 'pass this variable on to steps; may be repeated', (name, earlier: string[] = []) => [
      ...earlier,
      name,
    ])
    .action(
      run(async (context, options: runner.HostOptions) =>
        (await import('../runs/runner.js')).hostRunner(context, options),
      ),
    )

  const runs = program.command('runs').description('pipeline runs')
  const onRun = (name: string, description: string): Command =>
    runs.command(name).description(description).argument('<id>')
  runs
    .command('list')
    .description('list runs, newest first')
    .option('--agent <name>')
    .option('--user <name>')
    .option('--limit <number>', 'how many to show (default: 50)', wholeNumber(1, limits.pageSize))
    .option('--cursor <cursor>', 'continue an earlier page')
    .action(run(listRuns))
  onRun('show', 'show a run and its steps').action(run(showRun))
  onRun('logs', "print what a run's steps have printed").option('--follow', 'go on until it ends').action(run(showLogs))
  onRun('cancel', 'cancel a run, stopping its step').option('--reason <text>').action(run(cancelRun))
}
