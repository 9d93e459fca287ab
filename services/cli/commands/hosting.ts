import { Argument, type Command } from 'commander'
import { serviceNames, type ServiceName } from '#keys'
import { HoldpointError } from '#protocol'
import { run, wholeNumber } from '../context.js'
import type { Address } from '../hosting/host.js'

interface Options extends Address {
  adminPort?: number
  adminHost?: string
}

/** It opens first, so that a probe can tell a process that is starting from one that is dead. */
async function openAdmin(service: string, asJson: boolean, { adminHost, adminPort }: Options): Promise<void> {
  if (adminPort === undefined) {
    if (adminHost !== undefined) throw new HoldpointError('usage', '--admin-host needs --admin-port')
    return
  }
  const [{ openAdminPort }, { createLog, urlOf }] = await Promise.all([
    import('#telemetry'),
    import('../hosting/host.js'),
  ])
  const host = adminHost ?? '127.0.0.1'
  const adminUrl = urlOf({ host, port: await openAdminPort(host, adminPort) })
  createLog(asJson).info({ service, adminUrl }, 'The admin port is open')
}

export function addHostingCommands(program: Command): void {
  const listening = (command: Command): Command =>
    command
      .option('--port <number>', 'the HTTP port; 0 picks a free one', wholeNumber(0, 65_534), 7420)
      .option('--host <address>', 'the address that HTTP binds to', '127.0.0.1')
      .option('--admin-port <number>', 'also serve /healthz, /readyz and /metrics here', wholeNumber(0, 65_535))
      .option('--admin-host <address>', 'the address that the admin port binds to (default: 127.0.0.1)')

  listening(program.command('up').description('run everything, with NATS and PostgreSQL embedded'))
    .option('--nats-port <number>', 'the NATS port (default: the HTTP port plus one)', wholeNumber(0, 65_535))
    .action(
      run(async (context, options: Options & { natsPort?: number }) => {
        await openAdmin('up', context.json, options)
        await (await import('../hosting/up.js')).up(context, options)
      }),
    )

  listening(program.command('serve').description('run one service, on NATS_URL and DATABASE_URL'))
    .addArgument(new Argument('<service>').choices(serviceNames))
    .action(
      run(async (context, name: ServiceName, options: Options) => {
        await openAdmin(name, true, options)
        await (await import('../hosting/serve.js')).serve(context, name, options)
      }),
    )
}
