import { spawn } from 'node:child_process'
import { randomInt } from 'node:crypto'
import { once } from 'node:events'
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { basename, join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parse } from 'yaml'
import { eventually, TestGate } from '../support/gate.js'
import { startRealPostgres } from '../support/postgres.js'
import { sql } from '../support/separate.js'
import { pathWithPrograms } from './servers.js'

const ROOT = fileURLToPath(new URL('../..', import.meta.url))
const ENTRYPOINT = JSON.parse(/^ENTRYPOINT (.*)/m.exec(readFileSync(join(ROOT, 'deploy/Dockerfile'), 'utf8'))[1])
const words = (command) => (typeof command === 'string' ? command.split(' ') : command)

/**
 * Runs docker-compose.yml as processes. A container is a loopback address of its own and a folder for each volume, and
 * its command, environment and health check are the file's, with only those addresses and paths put in.
 */
export class Stack extends TestGate {
  services
  /** The newest container of each service. */
  containers = {}
  all = []
  postgres
  path
  network = `127.${randomInt(1, 255)}.${randomInt(1, 255)}`

  async start(config) {
    this.configure(config)
    const variables = {
      HOLDPOINT_CONFIG: join(this.folder, 'holdpoint.config.ts'),
      POSTGRES_PASSWORD: 'forTheLedger',
      POSTGRES_READER_PASSWORD: 'forTheGateway',
    }
    const source = readFileSync(join(ROOT, 'docker-compose.yml'), 'utf8')
    const interpolated = source.replace(/\$\{(\w+):[-?]([^}]*)\}/g, (_, name, other) => variables[name] ?? other)
    this.services = parse(interpolated, { merge: true }).services
    this.path = await pathWithPrograms(this.folder)
    this.data = this.volume('keys')

    const started = {}
    const start = (name) =>
      (started[name] ??= Promise.all(Object.keys(this.services[name].depends_on ?? {}).map(start)).then(() =>
        name === 'postgres' ? this.startPostgres() : this.up(name),
      ))
    await Promise.all(
      Object.keys(this.services)
        .filter((name) => !this.services[name].profiles)
        .map(start),
    )
    this.url = `http://${this.containers.gateway.address}:7420`
    this.natsUrl = `nats://${this.containers.nats.address}:4222`
  }

  volume(name) {
    const folder = join(this.folder, 'volumes', name)
    mkdirSync(folder, { recursive: true })
    return folder
  }

  /** Starts a container, or one more, and gives it once it is healthy or has done its job. */
  async up(name) {
    const { healthcheck, command } = this.services[name]
    const container = { name, address: `${this.network}.${this.all.length + 1}`, process: undefined }
    this.all.push((this.containers[name] = container))
    if (name === 'nats') {
      const file = join(this.volume('nats'), 'nats.conf')
      writeFileSync(file, readFileSync(file, 'utf8').replaceAll(this.containers.setup.address, container.address))
    }
    const child = (container.process = this.exec(container, [...this.entrypointOf(name), ...words(command)]))
    const ended = once(child, 'close').then(([code]) => {
      if (code !== 0 || healthcheck) throw new Error(`${name} exited with ${code}:\n${this.output}`)
    })
    if (!healthcheck) return ended.then(() => container)
    // The check is a process, and running it in a loop would starve what it waits for.
    await Promise.race([
      ended,
      eventually(() => /Server is ready|"service":/.test(child.printed) || child.exitCode !== null, 120_000),
    ])
    if (child.exitCode !== null) await ended
    await eventually(() => this.isHealthy(container))
    return container
  }

  async isHealthy(container) {
    const { test } = this.services[container.name].healthcheck
    const command = typeof test === 'string' ? ['sh', '-c', test] : test.slice(1)
    return (await once(this.exec(container, command), 'close'))[0] === 0
  }

  /** `docker compose run`. */
  async run(name, args) {
    const child = this.exec(this.containers[name] ?? { name, address: '127.0.0.1' }, [
      ...this.entrypointOf(name),
      ...args,
    ])
    const [code] = await once(child, 'close')
    return { code, stdout: child.printed }
  }

  entrypointOf(name) {
    const { entrypoint, build } = this.services[name]
    return entrypoint ?? (build ? ENTRYPOINT : [])
  }

  exec({ name, address }, command) {
    const { environment = {}, volumes = [] } = this.services[name]
    const mounts = volumes.map((volume) => volume.split(':'))
    const sourceOf = (source) => (/^[./]/.test(source) ? resolve(ROOT, source) : this.volume(source))
    const split = mounts.filter(([, target]) => target.startsWith('/var/lib/split/'))
    for (const [source, target] of split) this.mountUnderSplit(source, target)
    const place = (text) =>
      [...mounts, [join(this.folder, 'split'), '/var/lib/split']]
        .reduce((placed, [source, target]) => placed.replaceAll(target, sourceOf(source)), text)
        .replace(/0\.0\.0\.0|127\.0\.0\.1/g, address)
        .replace(/(?<=^|@)postgres(?=$|\/)/, '127.0.0.1')
        .replace('//nats:', () => `//${this.containers.nats.address}:`)
    const env = Object.fromEntries(Object.entries(environment).map(([key, value]) => [key, place(value ?? '')]))
    const [program, ...args] = command.map(place)
    const child = spawn(program, args, {
      cwd: this.folder,
      env: { PATH: this.path, PGPORT: this.postgres && new URL(this.postgres.url).port, ...env },
    })
    child.printed = ''
    child.stdout.on('data', (text) => (child.printed += text))
    child.stderr.on('data', (text) => ((this.output += text), name === 'nats' && (child.printed += text)))
    return child
  }

  mountUnderSplit(source, target) {
    mkdirSync(join(this.folder, 'split'), { recursive: true })
    symlinkSync(this.volume(source), join(this.folder, 'split', basename(target)))
  }

  /** Stands in for the image's entry point: a superuser and a database of that name, and logins by password. */
  async startPostgres() {
    const { POSTGRES_USER: user, POSTGRES_PASSWORD: password } = this.services.postgres.environment
    const { url } = (this.postgres = await startRealPostgres())
    await sql(url, `CREATE ROLE ${user} SUPERUSER LOGIN PASSWORD '${password}'`)
    await sql(url, `CREATE DATABASE ${user}`)
    const [{ hba_file: rules }] = await sql(url, 'SHOW hba_file')
    writeFileSync(rules, 'host all all all scram-sha-256\n')
    await sql(url, 'SELECT pg_reload_conf()')
    await eventually(() => this.isHealthy({ name: 'postgres', address: '127.0.0.1' }))
  }

  async dispose() {
    await Promise.all([...this.all.map(({ process }) => this.signal(process, 'SIGKILL')), this.postgres?.stop()])
    await super.dispose()
  }
}
