// `npm start`: the gate, then the agent, then a worker, each in a process of its own. Arguments go to `holdpoint up`.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'

const here = (path) => fileURLToPath(new URL(path, import.meta.url))
const cli = [here('../../dist/services/cli/main.js'), '--config', here('holdpoint.config.ts')]
const upArguments = process.argv.slice(2)
const data = upArguments.includes('--data') ? ['--data', upArguments[upArguments.indexOf('--data') + 1]] : []

// The channel closes when this process dies, however it dies, and the gate then stops too.
const gate = spawn(process.execPath, [...cli, 'up', ...upArguments], { stdio: ['ignore', 'pipe', 'inherit', 'ipc'] })
gate.on('exit', (code) => process.exit(code ?? 1))
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => gate.connected && gate.disconnect())

const natsUrl = await new Promise((resolve) => {
  createInterface(gate.stdout).on('line', (line) => {
    console.log(line)
    if (line.includes('nats://')) resolve(line.slice(line.indexOf('nats://')))
  })
})
const token = execFileSync(process.execPath, [...cli, ...data, 'token', 'agent', 'support-bot'], { encoding: 'utf8' })
const env = { ...process.env, HOLDPOINT_URL: natsUrl, HOLDPOINT_TOKEN: token }

async function run(script) {
  const child = spawn(process.execPath, [here(script)], { env, stdio: 'inherit' })
  process.on('exit', () => child.kill())
  await once(child, 'exit')
}

await new Promise(setImmediate)
console.log()
await run('agent.js')
console.log('The agent has exited. A separate worker carries out whatever is approved. Ctrl-C stops everything.')
await run('worker.js')
console.log('Nothing is waiting now. To see it all again, stop the gate and delete its data folder.')
