import { InvalidArgumentError, Option, type Command } from 'commander'
import { HoldpointError } from '#protocol'
import type { ConfigPart } from '#topology'
import { run, type Context } from '../context.js'
import { pour } from '../output.js'

interface ConfigOptions {
  listen: string
  store?: string
  monitor?: string
  name?: string
  clusterListen?: string
  routes?: string[]
  tlsCert?: string
  tlsKey?: string
  tlsCa?: string
  tlsVerify?: true
  part?: ConfigPart
}

export function addNatsCommands(program: Command): void {
  const command = program
    .command('nats')
    .description('NATS, for deployment')
    .command('config')
    .description('print the configuration for your own nats-server; it holds secrets')
    .option('--listen <host:port>', 'where the server listens', '127.0.0.1:4222')
    .option('--store <dir>', 'where it keeps JetStream (default: the data folder)')
    .option('--monitor <host:port>', 'where it serves /healthz, with no login', address)
    .option('--name <name>', "this node's name in a cluster", nodeName)
    .option('--cluster-listen <host:port>', 'where it listens for the other nodes', address)
    .option('--routes <host:port,...>', 'the cluster address of every node', (list) => list.split(',').map(address))
    .option('--tls-cert <file>', "the server's certificate, for clients and routes")
    .option('--tls-key <file>', 'its private key')
    .option('--tls-ca <file>', 'the authority that signed the certificates of the nodes and clients')
    .option('--tls-verify', 'require a certificate of every client')
  const part = new Option('--part <part>', 'print only this, for a server that has other tenants')
    .choices(['accounts', 'system', 'callout'])
    .conflicts(command.options.map((option) => option.attributeName()))
  command.addOption(part).action(run(printConfig))
}

function address(text: string): string {
  const port = Number(/^([\w.-]+|\[[\da-f:.]+\]):(\d+)$/i.exec(text.trim())?.[2])
  if (port >= 1 && port <= 65_535) return text.trim()
  throw new InvalidArgumentError('An address is a host and a port, such as nats-1:6222.')
}

function nodeName(text: string): string {
  if (/^[\w-]+$/.test(text)) return text
  throw new InvalidArgumentError('It must be letters, digits, - and _.')
}

async function printConfig({ folder }: Context, options: ConfigOptions): Promise<void> {
  const { natsConfig, natsConfigPart } = await import('#topology')
  if (options.part) return pour(natsConfigPart(folder.ownKeys(), options.part))

  const { listen, store, monitor, name, clusterListen, routes, tlsCert, tlsKey, tlsCa, tlsVerify } = options
  const cluster = name && clusterListen && routes ? { name, listen: clusterListen, routes } : undefined
  if (!cluster && (name ?? clusterListen ?? routes))
    throw new HoldpointError('usage', 'A node of a cluster needs all of --name, --cluster-listen and --routes')
  const tls =
    tlsCert && tlsKey ? { certFile: tlsCert, keyFile: tlsKey, caFile: tlsCa, verifyClients: tlsVerify } : undefined
  if (!tls && (tlsCert ?? tlsKey ?? tlsCa ?? tlsVerify) !== undefined)
    throw new HoldpointError('usage', 'TLS needs both --tls-cert and --tls-key')
  // Without one, nats-server would take any certificate from a public authority.
  if (tls && !tlsCa && (cluster ?? tlsVerify))
    throw new HoldpointError('usage', 'To check the certificates of nodes or clients, the server needs --tls-ca')

  await pour(natsConfig(folder.ownKeys(), { listen, storeDir: store ?? folder.path, monitor, cluster, tls }))
}
