import { Option, type Command } from 'commander'
import { serviceNames, type ServiceName } from '#keys'
import { run, type Context } from '../context.js'
import { table } from '../output.js'

export function addDoctorCommands(program: Command): void {
  program
    .command('doctor')
    .description('check the configuration, keys, NATS, PostgreSQL and channels, without changing or sending anything')
    .addOption(new Option('--service <name>', 'check only what this service needs').choices(serviceNames))
    .action(run(doctor))
}

async function doctor(context: Context, { service }: { service?: ServiceName }): Promise<void> {
  const checks = await (await import('../checks/deployment.js')).checkDeployment(context, service)
  const ok = checks.every((check) => check.ok)
  if (!ok) process.exitCode = 1
  const rows = checks.flatMap(({ ok, area, check, detail, remedy }) => [
    [ok ? (remedy ? 'note' : 'ok') : 'FAIL', area, check, detail],
    ...(remedy ? [['', '', '', remedy]] : []),
  ])
  context.show({ ok, checks }, () => table(rows))
}
