import type { Command } from 'commander'
import { run, type Context } from '../context.js'
import { table } from '../output.js'

export function addDoctorCommands(program: Command): void {
  program.command('doctor').description('check each configured channel, without sending anything').action(run(doctor))
}

async function doctor(context: Context): Promise<void> {
  const config = await context.loadConfig()
  const checks = await (await import('../../approval-broker/index.js')).diagnoseChannels(config)
  const ok = checks.every((check) => check.ok)
  if (!ok) process.exitCode = 1
  context.show({ ok, checks }, () => {
    if (checks.length === 0) return 'No channel is configured.'
    return table(checks.map(({ ok, channel, check, detail }) => [ok ? 'ok' : 'FAIL', channel, check, detail]))
  })
}
