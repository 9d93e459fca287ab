import type { Vault } from './vault.js'

/** A text, and the action that it belongs to. The text is JSON, or lines of JSON, so it holds no `BETWEEN`. */
export type Owned = [actionId: string, text: string]

/** Gives the text at a place in the batch, or nothing if that is not what was sealed for this action. */
export type OpenBatch = (actionId: string, place: number) => string | undefined

const FORMAT = '2.'
const BETWEEN = '\x1e'

/** One encryption for all. The key is the first action's, so no key is used often enough for an IV to repeat. */
export function sealBatch(vault: Vault, purpose: string, texts: Owned[]): Buffer {
  const head = `${FORMAT}${texts[0]![0]}\n`
  const plain = texts.map(([actionId, text]) => `${actionId} ${text}`).join(BETWEEN)
  return Buffer.concat([Buffer.from(head), vault.sealBytes(head + purpose, plain)])
}

export function openBatch(vault: Vault, purpose: string, batch: Buffer): OpenBatch {
  if (batch.toString('utf8', 0, FORMAT.length) !== FORMAT) {
    // In format 1, each line is sealed by itself.
    const lines = batch.toString().split('\n')
    return (actionId, place) => unlessDamaged(() => vault.open(`${actionId} ${purpose}`, lines[place]))
  }
  const start = batch.indexOf('\n') + 1
  const plain = unlessDamaged(() => vault.openBytes(batch.toString('utf8', 0, start) + purpose, batch.subarray(start)))
  const texts = plain?.toString().split(BETWEEN) ?? []
  return (actionId, place) =>
    texts[place]?.startsWith(`${actionId} `) ? texts[place].slice(actionId.length + 1) : undefined
}

function unlessDamaged<Opened>(open: () => Opened): Opened | undefined {
  try {
    return open()
  } catch {
    return undefined
  }
}
