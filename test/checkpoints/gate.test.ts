import { randomBytes } from 'node:crypto'
import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { refund, TestGate } from '../support/gate.js'
import { folderWith, snapshot } from './helpers.js'
let gate
beforeAll(async () => {
  gate = await TestGate.start()
})
afterAll(() => gate.dispose())
test.each(['nats', 'http'])('%s', async (link) => {
  const bot = await gate.connect('agent', 'bot', { link })
  const dana = await gate.connect('approver', 'dana')
  const workspace = folderWith({ 'a/b': randomBytes(3e6), c: 'x' })
  const { actionId } = await bot.prepareAction(refund(200, { checkpoint: { state: { a: 1 }, workspace } }))
  await dana.resolveActionApproval(actionId, { decision: 'approved' })
  const to = folderWith()
  expect(await bot.continueAction(actionId, (e) => e.checkpoint, { workspace: to })).toEqual({
    state: { a: 1 },
    workspace: to,
  })
  expect(snapshot(to)).toEqual(snapshot(workspace))
})
