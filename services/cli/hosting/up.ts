import type { Logger } from 'pino'
import { findNatsServer, lockFolder, startNatsServer, startPostgres, type FolderLock } from '#embedded'
import { serviceNames } from '#keys'
import type { Environment } from '#service'
import { assertFitForProduction } from '../checks/production.js'
import type { Context } from '../context.js'
import type { DataFolder } from '../data-folder.js'
import { table } from '../output.js'
import { createLog, Host, urlOf, type Address } from './host.js'
import { connectDatabase, services, type Hosted } from './services.js'

export async function up(
  context: Context,
  { host: address, port, natsPort = port && port + 1 }: Address & { natsPort?: number },
): Promise<void> {
  const { folder, configFile } = context
  const log = createLog(context.json)
  const host = new Host(log)

  await host.run(async () => {
    const config = await context.loadConfig()
    await assertFitForProduction(config, folder)
    const lock = await lockFolder(folder.path)
    host.onStop(() => lock.release())
    folder.announce(undefined)
    folder.prepare()

    const onProblem = (line: string): void => log.warn(line)
    const startEmbedded = async (): Promise<string> =>
      (await host.keep(startPostgres({ folder: folder.file('postgres'), socketFolder: lock.socketFolder, onProblem })))
        .url
    const [databaseUrl, starts] = await Promise.all([
      process.env.DATABASE_URL || startEmbedded(),
      Promise.all(serviceNames.map((name) => services[name]())),
    ])
    // The embedded PostgreSQL is a single session, so the services share one connection to it.
    const database = await host.keep(
      process.env.DATABASE_URL ? connectDatabase(databaseUrl) : connectDatabase(databaseUrl, 1, true),
    )

    // NATS comes up just before the gateway, which answers its logins: an agent that is refused twice may give up.
    const natsUrl = process.env.NATS_URL || (await startNats(host, folder, lock, natsPort, log))
    const environment: Environment = { config, keys: folder.keys, natsUrl, log, halt: host.halt }
    // They stop in the order that they start: the edge first, and the ledger, which the others wait on, last.
    const running: Hosted[] = []
    host.onStop(async () => {
      for (const service of running) await service.stop()
    })
    for (const start of starts) {
      const service = await start(environment, () => Promise.resolve(database))
      running.push(service)
      // The links in the first messages that go out need this.
      if (service.listen) environment.gatewayUrl = urlOf({ host: address, port: await service.listen(address, port) })
    }

    const url = environment.gatewayUrl!
    folder.announce({ pid: process.pid, url, natsUrl, configFile })
    host.onStop(() => folder.announce(undefined))
    const embeddedSql = process.env.DATABASE_URL ? [] : [['  SQL', `psql -h '${lock.socketFolder}' -U postgres`]]
    context.show(
      { url, natsUrl },
      () =>
        `Holdpoint is up.\n${table([['  HTTP', url], ['  NATS', natsUrl], ...embeddedSql, ['  Data', folder.path]])}`,
    )
  })
}

export async function startNats(
  host: Host,
  folder: DataFolder,
  lock: FolderLock,
  port: number,
  log: Logger,
): Promise<string> {
  const binary = await findNatsServer((line) => log.info(line))
  const { natsConfig } = await import('#topology')
  folder.write('nats.conf', natsConfig(folder.keys, { storeDir: folder.path, listen: `127.0.0.1:${port}` }))
  const server = await host.keep(
    startNatsServer({
      binary,
      configFile: folder.file('nats.conf'),
      port,
      lockFd: lock.fd,
      onProblem: (line) => log.warn(line),
    }),
  )
  return `nats://127.0.0.1:${server.port}`
}
