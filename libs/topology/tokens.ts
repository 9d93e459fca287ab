import type { BucketSpec } from '#nats'
import type { Shelf } from './streams.js'

/** One message for each revoked token. Nothing can be taken out of it. */
export const revocationStream: Shelf = {
  name: 'HP_REVOCATIONS',
  subjects: [revocationSubject('*')],
  storage: 'file',
  retention: 'limits',
  appendOnly: true,
}

export function revocationSubject(tokenId: string): string {
  return `holdpoint.revocations.${tokenId}`
}

/** The tokens that the gate has met, by id. It decides nothing: a token is good without an entry. */
export const tokenBucket: BucketSpec = { name: 'HP_TOKENS', storage: 'file' }
