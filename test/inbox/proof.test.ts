import { generateKeyPairSync } from 'node:crypto'
import { expect, test } from '@jest/globals'
import { CommitBuilder, GENESIS, Signer } from '#receipts'
import { receiptsOf } from '../../dist/services/gateway/inbox/pages/story.js'
import { LogPages } from '../../dist/services/gateway/reading/log-pages.js'

const actionId = `act_main_${'0'.repeat(24)}`
const newKeys = () =>
  generateKeyPairSync('ed25519', {
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  })
const keys = newKeys()

function logSignedBy({ privateKey }) {
  let tip = GENESIS
  return ['lee', 'dana'].map((approver) => {
    const commit = new CommitBuilder('main', tip, new Date(0).toISOString())
    commit.add(actionId, { type: 'approval.voted', data: { approver } })
    tip = commit.tip
    return commit.seal(new Signer(privateKey))
  })
}

/** JetStream lets nobody change a commit, so these are handed over directly. */
async function timelineOf(commits) {
  const pages = new LogPages(
    { keys: { read: () => keys.publicKey } },
    { commit: async (_stream, at) => commits[at - 1] },
  )
  return receiptsOf(await pages.prove(actionId, [1, 2])).markup
}

test('the timeline says "Verified" only of what the gate wrote and signed', async () => {
  const [first, second] = logSignedBy(keys)
  expect(await timelineOf([first, second])).toMatch(/Verified[^]*lee[^]*dana/)
  for (const commits of [
    [first, second.replace('dana', 'omar')],
    [second, first],
    [first, 'x'],
    logSignedBy(newKeys()),
  ]) {
    const markup = await timelineOf(commits)
    expect(markup).toContain('Verification failed')
    expect(markup).not.toMatch(/Verified|omar/)
  }
})
