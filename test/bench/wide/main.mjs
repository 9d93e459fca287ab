// Each feature through its own interface, and the round trip at the edges of real use. See docs/performance.md.
// Arguments: the sections to run (all of them by default). It reads CPU times from /proc, so it needs Linux.
import { parseArgs } from 'node:util'
import { backlog } from './backlog.mjs'
import { channels } from './channels.mjs'
import { commands, startUp } from './commands.mjs'
import { events } from './events.mjs'
import { roundTrips } from './round-trips.mjs'
import { runs } from './runs.mjs'
import { WideGate } from './wide-gate.mjs'

const parts = {
  inputs: roundTrips,
  rules: roundTrips,
  users: roundTrips,
  events,
  channels,
  runs,
  backlog,
  start: startUp,
  commands,
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seconds: { type: 'string', default: '2' },
    actions: { type: 'string', default: '100000' },
    trials: { type: 'string', default: '3' },
    profile: { type: 'string' },
  },
})
const sections = positionals.length > 0 ? positionals : Object.keys(parts)
const stranger = sections.find((section) => !Object.hasOwn(parts, section))
if (stranger) throw new Error(`There is no section ${stranger}. Choose among ${Object.keys(parts).join(', ')}.`)

process.env.HOLDPOINT_LOG_LEVEL ??= 'error'
if (values.profile) WideGate.nodeOptions = ['--cpu-prof', `--cpu-prof-dir=${values.profile}`]
const options = {
  seconds: Number(values.seconds),
  actions: Number(values.actions),
  trials: Number(values.trials),
  sections,
}
for (const part of new Set(sections.map((section) => parts[section]))) await part(options)
