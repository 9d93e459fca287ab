import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { KeyFolder, Tokens } from '#keys'
import { BenchGate } from '../gate.mjs'
import { sampleInput } from '../measure.mjs'
import { usage } from '../usage.mjs'

/** Its input is 100 bytes as JSON, unless `more` adds to it. */
export function request(tool, more = {}, user = 'customer') {
  return { tool, input: { ...sampleInput(27), ...more }, user }
}

/** Does `work(index)` `count` times, with `inFlight` under way at once. */
export async function times(count, inFlight, work) {
  let next = 0
  const worker = async () => {
    while (next < count) await work(next++)
  }
  await Promise.all(Array.from({ length: inFlight }, worker))
}

/** A gate with this folder's configuration, which `shape` varies. */
export class WideGate extends BenchGate {
  /** Node's own options for each gate, such as `--cpu-prof`. */
  static nodeOptions = []

  constructor(shape = {}) {
    super()
    process.env.BENCH_SHAPE = JSON.stringify(shape)
    this.command = this.cli.with(-1, fileURLToPath(new URL('holdpoint.config.ts', import.meta.url)))
    this.cli = [...WideGate.nodeOptions, ...this.command]
  }

  static async use(shape, work) {
    const gate = new WideGate(shape)
    try {
      gate.startedInMs = await gate.up()
      return await work(gate)
    } finally {
      await gate.dispose()
    }
  }

  get tokenKey() {
    return new KeyFolder(join(this.data, 'keys')).read('tokens.key')
  }

  token(role, name) {
    return new Tokens(this.tokenKey).issue({ role, name })
  }

  connect(role, name) {
    return super.connect(role, name, 'nats', 60_000)
  }

  /** The CPU time so far of the gate's process, which holds PGlite and not nats-server. */
  cpuMs() {
    return usage({ parts: () => ({ gate: this.child.pid }) }).gate.cpuMs
  }
}
