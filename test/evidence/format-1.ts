import { copyFileSync, mkdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import pg from 'pg'
import { extract } from 'tar'
import { lockFolder, startPostgres } from '#embedded'
import { withJetStream } from './format-1/bare-server.mjs'

const stored = (name) => fileURLToPath(new URL(`format-1/${name}`, import.meta.url))

/** What release 0.1.0 said of the folder: its tokens, action ids, actions, public key and anchor. */
export const known = JSON.parse(readFileSync(stored('known.json'), 'utf8'))
export const knownLog = readFileSync(stored('receipts.jsonl'), 'utf8')

export async function unpackFormat1(data) {
  mkdirSync(data, { mode: 0o700 })
  await extract({ file: stored('data-with-test-only-keys.tar.gz'), cwd: data })
}

/** Gives a gate that has not started the data folder that release 0.1.0 left. Its open actions expire in 2037. */
export async function installFormat1(gate) {
  copyFileSync(stored('holdpoint.config.ts'), join(gate.folder, 'holdpoint.config.ts'))
  await unpackFormat1(gate.data)
  await Promise.all([loadReadModel(gate.data), withJetStream(gate.data, restoreAgeing)])
}

async function loadReadModel(data) {
  const lock = await lockFolder(data)
  const server = await startPostgres({
    folder: join(data, 'postgres'),
    socketFolder: lock.socketFolder,
    onProblem: console.error,
  })
  const client = new pg.Client(server.url)
  try {
    await client.connect()
    await client.query(readFileSync(stored('read-model.sql'), 'utf8'))
  } finally {
    await client.end()
    await server.stop()
    await lock.release()
  }
}

/** The same streams and bytes, with today's date on them. */
async function restoreAgeing({ streams }, jetStream) {
  for (const { config, message } of known.ageing) {
    await streams.add(config)
    await jetStream.publish(config.subjects[0], message)
  }
}
