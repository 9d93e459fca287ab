import { Webhook } from 'standardwebhooks'
import { readText } from '#protocol'

const TIMEOUT_MS = 15_000
const SHORT_BYTES = 65_536

/** Sends one Standard Webhooks message, and follows no redirect. Gives the code of its failure, if it fails. */
export async function postWebhook(
  { url, secret }: { url: string; secret: string },
  id: string,
  body: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const now = new Date()
  const headers = {
    'content-type': 'application/json',
    'webhook-id': id,
    'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
    'webhook-signature': new Webhook(secret).sign(id, now, body),
  }
  const timeout = AbortSignal.timeout(TIMEOUT_MS)
  const options = {
    method: 'POST',
    headers,
    body,
    redirect: 'manual',
    signal: AbortSignal.any([signal, timeout]),
  } as const
  const response = await fetch(url, options).catch(() => undefined)
  if (!response) return timeout.aborted ? 'timeout' : 'unreachable'
  // A short body is read to its end so that the connection can be used again.
  const isShort = Number(response.headers.get('content-length') ?? Infinity) < SHORT_BYTES
  await (isShort ? readText(response.body ?? [], SHORT_BYTES) : response.body?.cancel())?.catch(() => undefined)
  return response.ok ? undefined : `http_${response.status}`
}
