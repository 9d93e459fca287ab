import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, afterEach, expect, test } from '@jest/globals'
import { Job, output, ROOT } from './processes.js'

// The printed commands must carry this name through a shell.
const data = mkdtempSync(join(tmpdir(), "holdpoint's data "))
const jobs = []
afterEach(() => Promise.all(jobs.splice(0).map((job) => job.end())))
afterAll(() => rmSync(data, { recursive: true, force: true, maxRetries: 5 }))

function start(...more) {
  const job = new Job(ROOT, [process.execPath, 'examples/refund/start.js', '--data', data, '--port', '0', ...more])
  jobs.push(job)
  return job
}

// npx links the checkout into its cache, so it gets one that goes with the test.
const typed = (command) => output(ROOT, ['sh', '-c', command], { npm_config_cache: join(data, 'npm-cache') })
const refundsIn = ({ text }) => text.match(/Refunded \$\d+/g) ?? []

test('a refund waits through kill -9, is approved as printed, and is made once by another process', async () => {
  const first = start()
  await first.prints(/The agent has exited/)
  expect(first.text).toMatch(/Refunded \$20 [^]*\$900[^]*denied by policy: Over \$500[^]*\$200[^]*waits for approval/)
  const [approve, actionId] = await first.prints(/npx holdpoint approve (\S+) .*/)
  await first.end()

  const second = start()
  await second.prints(/The agent has exited/)
  expect(second.text).toContain(approve)
  expect(refundsIn(second)).toEqual([])
  expect(await typed(approve)).toContain('is now approved')
  const [verify] = await second.prints(/npx holdpoint receipts verify.*/)
  expect(await typed(verify)).toMatch(new RegExp(`^Intact: 1 chain[^]*\n${actionId} +8 +succeeded\n`))
  await second.prints(/Nothing is waiting/)
  expect(await second.end('SIGINT')).toBe(0)
  expect([refundsIn(first), refundsIn(second)]).toEqual([['Refunded $20'], ['Refunded $200']])
}, 240_000)

test('a third start repeats nothing, and its processes go when it alone is killed', async () => {
  const third = start('--json')
  await third.prints(/Nothing is waiting/)
  expect(refundsIn(third)).toEqual([])
  third.child.kill('SIGKILL')
  await third.closed
})
