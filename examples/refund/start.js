// `npm start`: the gate, then the agent, then a worker, each in a process of its own. Arguments go to `holdpoint up`.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { resolve } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'

const here = (path) => fileURLToPath(new URL(path, import.meta.url))
const cli = [here('../../dist/services/cli/main.js'), '--config', here('holdpoint.config.ts')]

// The channel closes when this process dies, however it dies, and the gate then stops too.
const gate = spawn(process.execPath, [...cli, 'up', ...process.argv.slice(2)], {
  stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
})
gate.on('exit', (code) => process.exit(code ?? (gate.killed ? 0 : 1)))
// Only once, since a second signal would end the gate without its clean stop.
const stop = () => gate.killed || gate.kill('SIGTERM')
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, stop)

const natsUrl = await new Promise((found) => {
  createInterface(gate.stdout).on('line', (line) => {
    console.log(line)
    const url = /nats:\/\/[^\s"]+/.exec(line)?.[0]
    if (url) found(url)
  })
})
const { data } = parseArgs({ options: { data: { type: 'string' } }, strict: false }).values
const holdpoint = (...args) =>
  execFileSync(process.execPath, [...cli, ...(data ? ['--data', data] : []), ...args], { encoding: 'utf8' })
const env = {
  ...process.env,
  HOLDPOINT_URL: natsUrl,
  HOLDPOINT_TOKEN: holdpoint('token', 'agent', 'support-bot'),
  // The commands that the scripts print must find this gate too.
  DATA_OPTION: data ? ` --data '${resolve(data).replaceAll("'", "'\\''")}'` : '',
}

async function run(script) {
  const child = spawn(process.execPath, [here(script)], { env, stdio: ['ignore', 'inherit', 'inherit', 'ipc'] })
  const [code] = await once(child, 'exit')
  if (code === 0) return
  // Ctrl-C or a failure. Everything ends when the gate has stopped.
  stop()
  process.on('exit', () => (process.exitCode ||= code ?? 0))
  await once(gate, 'close')
}

// Made before anything runs, so that a Ctrl-C later never finds this process waiting on a command.
const inboxLink = holdpoint('inbox-link', 'dana')

console.log()
await run('agent.js')
console.log('To use the web inbox, open this link. It signs you in as dana, once, within 10 minutes:\n')
console.log(`    ${inboxLink}`)
console.log('The agent has exited. A separate worker carries out whatever is approved. Ctrl-C stops everything.')
await run('worker.js')
console.log('Nothing is waiting now. To see it all again, stop the gate and delete its data folder.')
