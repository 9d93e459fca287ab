import { createInbox, type Msg, type NatsConnection, type StreamConfig, type StreamState } from 'nats'

const CHUNK_BYTES = 256 * 1024
const TIMEOUT_MS = 60_000
/** A server answers the last chunk only once it has unpacked and encrypted the whole stream. */
export const UNPACK_TIMEOUT_MS = 6 * 3_600_000

/** What a server says of a stream when it begins a snapshot, and needs to hear again to restore it. */
export interface Described {
  config: StreamConfig
  state: StreamState
}

/**
 * JetStream's snapshot protocol, which the client library lacks. Gives the description, and then the chunks. A chunk is
 * acknowledged once it has been taken, which bounds those in memory.
 */
export async function* download(
  connection: NatsConnection,
  name: string,
): AsyncGenerator<Described | Uint8Array, void> {
  const inbox = createInbox((connection as unknown as { options: { inboxPrefix: string } }).options.inboxPrefix)
  const subscription = connection.subscribe(inbox)
  const messages = subscription[Symbol.asyncIterator]()
  try {
    const request = JSON.stringify({ deliver_subject: inbox, no_consumers: true, chunk_size: CHUNK_BYTES })
    const { config, state } = await ask<Described>(connection, `$JS.API.STREAM.SNAPSHOT.${name}`, request)
    yield { config, state }
    for (let index = 1; ; index++) {
      const silence = setTimeout(() => subscription.unsubscribe(), TIMEOUT_MS)
      const next = await messages.next().finally(() => clearTimeout(silence))
      if (next.done) throw new Error('the server stopped sending it')
      const chunk = checked(next.value, index)
      if (chunk.data.length === 0) return
      yield chunk.data
      chunk.respond()
    }
  } finally {
    subscription.unsubscribe()
  }
}

export async function upload(
  connection: NatsConnection,
  described: Described,
  chunks: AsyncIterable<Uint8Array>,
): Promise<void> {
  const api = `$JS.API.STREAM.RESTORE.${described.config.name}`
  const { deliver_subject: subject } = await ask<{ deliver_subject: string }>(
    connection,
    api,
    JSON.stringify(described),
  )
  for await (const chunk of chunks) await ask(connection, subject, chunk)
  await ask(connection, subject, '', UNPACK_TIMEOUT_MS)
}

/**
 * Until a stream changes, the server leaves its restored index unencrypted. At the next start it cannot read that index,
 * and brings back messages that were purged. A purge that matches nothing counts as a change. It reads the whole stream.
 */
export async function rewriteIndex(connection: NatsConnection, name: string): Promise<void> {
  await ask(connection, `$JS.API.STREAM.PURGE.${name}`, JSON.stringify({ filter: 'nothing' }), UNPACK_TIMEOUT_MS)
}

async function ask<Answer>(
  connection: NatsConnection,
  subject: string,
  body: Uint8Array | string,
  timeout = TIMEOUT_MS,
): Promise<Answer> {
  const text = (await connection.request(subject, body, { timeout })).string()
  if (text.startsWith('-ERR')) throw new Error(text)
  const answer = JSON.parse(text || '{}') as Answer & { error?: { description: string } }
  if (answer.error) throw new Error(answer.error.description)
  return answer
}

/** Chunks travel over core NATS, which may drop one. Each has its number at the end of its reply subject. */
function checked(message: Msg, index: number): Msg {
  const { code = 0, description } = message.headers ?? {}
  if (code >= 300) throw new Error(description)
  if (message.data.length > 0 && !message.reply?.endsWith(`.${index}`)) throw new Error(`chunk ${index} was lost`)
  return message
}
