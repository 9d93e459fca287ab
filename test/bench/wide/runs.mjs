// A pipeline of a step, an approval and a step, approved as soon as it waits.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { openSession } from '#client'
import { RUN_TOOL, runIdOf } from '#protocol'
import { measure } from '../measure.mjs'
import { figure, ms, report } from './report.mjs'
import { request, WideGate } from './wide-gate.mjs'

const SLOTS = 4
const POLL_MS = 10

export const pipeline = {
  name: 'release',
  steps: [
    { name: 'build', run: 'echo built > artifact' },
    { name: 'sign-off', approval: { tool: 'refund.large', input: request('refund.large').input } },
    { name: 'deploy', run: 'cat artifact' },
  ],
}

/** Gives the function that stops it, once it is ready. */
export async function startRunner(gate) {
  const args = [...gate.command, 'runner', '--agent', 'bench', '--slots', `${SLOTS}`]
  const runner = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] })
  const exited = once(runner, 'exit')
  await Promise.race([once(runner.stdout, 'data'), exited.then(() => Promise.reject(new Error('The runner ended')))])
  return () => (runner.kill(), exited)
}

export function runs({ seconds }) {
  return WideGate.use({}, async (gate) => {
    const approver = await gate.connect('approver', 'dana')
    const session = await openSession({ url: gate.natsUrl, token: gate.token('agent', 'bench') })
    gate.clients.push(session)

    async function run() {
      const runId = runIdOf((await session.call('prepare', { tool: RUN_TOOL, input: pipeline, user: 'sam' })).actionId)
      for (; ; await sleep(POLL_MS)) {
        const { status, actionId } = await session.call('getRun', { runId })
        if (status === 'waiting') await approver.resolveActionApproval(actionId, { decision: 'approved' })
        if (status === 'succeeded') return 'ok'
        if (status === 'failed') return status
      }
    }

    const stop = await startRunner(gate)
    try {
      const settle = () => approver.listActions({ limit: 1 })
      const { perSecond } = await measure(run, { inFlight: SLOTS, seconds, settle })
      const { p50Ms } = await measure(run, { inFlight: 1, seconds, settle })
      report('Runs', [
        ['', 'Median, one at a time', `Runs a second, on ${SLOTS} slots`],
        ['A step, an approval and a step', ms(p50Ms), figure(perSecond)],
      ])
    } finally {
      await stop()
    }
  })
}
