import { Argument, type Command } from 'commander'
import { serviceNames, type ServiceName } from '#keys'
import { run, wholeNumber } from '../context.js'
import type { Address } from '../hosting/host.js'
import type { AdminOptions } from '../hosting/observed.js'

type Options = Address & AdminOptions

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
        const [{ observed }, { up }] = await Promise.all([import('../hosting/observed.js'), import('../hosting/up.js')])
        await observed(context, undefined, options, () => up(context, options))
      }),
    )

  listening(program.command('serve').description('run one service, on NATS_URL and DATABASE_URL'))
    .addArgument(new Argument('<service>').choices(serviceNames))
    .action(
      run(async (context, name: ServiceName, options: Options) => {
        const [{ observed }, { serve }] = await Promise.all([
          import('../hosting/observed.js'),
          import('../hosting/serve.js'),
        ])
        await observed(context, name, options, () => serve(context, name, options))
      }),
    )
}
