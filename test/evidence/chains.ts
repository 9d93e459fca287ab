import { generateKeyPairSync } from 'node:crypto'
import { CommitBuilder, GENESIS, Signer } from '#receipts'

export const seeded = { seed: 7, numRuns: 200 }

export function newKeys() {
  const encoding = (type) => ({ type, format: 'pem' })
  return generateKeyPairSync('ed25519', { publicKeyEncoding: encoding('spki'), privateKeyEncoding: encoding('pkcs8') })
}

export const idOf = (action) => `act_main_${String(action).repeat(24)}`

/** Signs commits, each a list of `{ action, type, data }`. */
export function chainOf(commits, privateKey, after = GENESIS) {
  const signer = new Signer(privateKey)
  return commits.map((receipts) => {
    const builder = new CommitBuilder('main', after, '2030-01-01T00:00:00.000Z')
    for (const { action = 1, type = 'action.expired', data = {} } of receipts) builder.add(idOf(action), { type, data })
    after = builder.tip
    return builder.seal(signer)
  })
}
