import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import pg from 'pg'
import { verifyExport } from '#receipts'
import { logStream } from '#topology'
import { Story } from './checker.mjs'
import { STREAMS } from './deployment.mjs'
import { until } from './until.mjs'

const READ_AHEAD = 32

/** Reads the logs straight from JetStream, and not through the gate. Each call of `catchUp` goes on from the last. */
export class LogTail {
  story = new Story()
  read = {}

  constructor(deployment) {
    this.deployment = deployment
  }

  async *commits() {
    const { jetStream } = this.deployment
    for (const stream of Object.values(STREAMS)) {
      const { name } = logStream(stream)
      const last = await until(`${name} has a leader`, async () => [await jetStream.lastSequence(name)])
      for (let done; (done = this.read[stream] ?? 0) < last[0];) {
        const numbers = Array.from({ length: Math.min(READ_AHEAD, last[0] - done) }, (_, index) => done + index + 1)
        const reads = numbers.map((seq) => until(`${name} has commit ${seq}`, () => jetStream.read(name, seq)))
        for (const { bytes } of await Promise.all(reads)) {
          const text = bytes.toString()
          for (const line of text.trimEnd().split('\n')) this.story.add(JSON.parse(line))
          yield text
        }
        this.read[stream] = numbers.at(-1)
      }
    }
  }

  async catchUp(commits = this.commits()) {
    while (!(await commits.next()).done);
    return this.story
  }
}

/** The whole of each log as it is now, verified with the public key alone. */
export async function readLogs(deployment) {
  const tail = new LogTail(deployment)
  const commits = tail.commits()
  // With no `return`, the verifier cannot close it, and what follows a break is still read.
  const lent = { [Symbol.asyncIterator]: () => ({ next: () => commits.next() }) }
  const verification = await verifyExport(lent, deployment.keys.read('signing.pub.pem'))
  return { verification, story: await tail.catchUp(commits) }
}

export function hostedEffects({ folder }) {
  const file = join(folder, 'effects.jsonl')
  return existsSync(file)
    ? readFileSync(file, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
    : []
}

async function sql({ postgres }, text) {
  const client = new pg.Client(postgres.url)
  await client.connect()
  return (await client.query(text).finally(() => client.end())).rows
}

/** Every column of every row, as a hash, once the read model has reached the end of each log. */
export async function readModelOf(deployment) {
  const isCurrent = async () => {
    const positions = await sql(deployment, 'SELECT stream, commit_seq::int FROM holdpoint_positions')
    for (const { stream, commit_seq: commit } of positions)
      if (commit !== (await deployment.jetStream.lastSequence(logStream(stream).name))) return false
    return positions.length === Object.keys(STREAMS).length
  }
  await until('the read model has caught up', isCurrent, 600_000)
  const rows = await sql(
    deployment,
    `SELECT id, status, md5(whole::text) FROM holdpoint_actions AS whole
     UNION ALL SELECT id, NULL, md5(whole::text) FROM holdpoint_entries AS whole
     UNION ALL SELECT action_id || ' ' || lane, NULL, md5(whole::text) FROM holdpoint_jobs AS whole
     UNION ALL SELECT stream, NULL, md5(whole::text) FROM holdpoint_positions AS whole`,
  )
  return new Map(rows.map(({ id, ...row }) => [id, row]))
}

/** The ledgers notice by themselves. */
export async function dropReadModel(deployment) {
  await sql(deployment, 'TRUNCATE holdpoint_actions, holdpoint_entries, holdpoint_jobs, holdpoint_positions')
}

export async function dueJobs(deployment) {
  return (await sql(deployment, 'SELECT count(*)::int FROM holdpoint_jobs'))[0].count
}
