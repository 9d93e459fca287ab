import { createHash, timingSafeEqual } from 'node:crypto'
import { once } from 'node:events'
import { createServer, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http'
import type { AddressInfo } from 'node:net'
import { cannotListen, HoldpointError } from '#protocol'
import { isReady } from './readiness.js'
import { registry, scrape } from './registry.js'

const SECRET_VARIABLE = 'HOLDPOINT_METRICS_SECRET'

type Answer = [status: number, text: string, headers?: OutgoingHttpHeaders]

const digestOf = (text: string): Buffer => createHash('sha256').update(text).digest()

function readSecret(): Buffer | undefined {
  // A secret that was made from a file often ends in a line break.
  const secret = process.env[SECRET_VARIABLE]?.trim()
  if (!secret) return undefined
  if (/^[!-~]{16,}$/.test(secret)) return digestOf(secret)
  const remedy = 'Make one with `openssl rand -hex 32`.'
  throw new HoldpointError('usage', `${SECRET_VARIABLE} must be 16 or more ASCII characters, and no spaces. ${remedy}`)
}

/** Only the gateway can check a token, and loopback is shared with other users and sidecars: so always a secret. */
async function metrics(authorization = '', secret?: Buffer): Promise<Answer> {
  if (!secret) return [403, `This process was started without ${SECRET_VARIABLE}, so it serves no metrics here\n`]
  const given = /^Bearer +(\S+)$/i.exec(authorization)?.[1] ?? ''
  if (timingSafeEqual(digestOf(given), secret)) return [200, await scrape(), { 'content-type': registry.contentType }]
  return [401, `Send ${SECRET_VARIABLE} in the header \`Authorization: Bearer …\`\n`, { 'www-authenticate': 'Bearer' }]
}

async function answer({ method, url = '', headers }: IncomingMessage, secret?: Buffer): Promise<Answer> {
  if (method !== 'GET' && method !== 'HEAD') return [405, 'Use GET\n', { allow: 'GET, HEAD' }]
  const [path] = url.split('?')
  if (path === '/healthz') return [200, 'ok\n']
  if (path === '/readyz') return isReady() ? [200, 'ready\n'] : [503, 'not ready\n']
  if (path === '/metrics') return metrics(headers.authorization, secret)
  return [404, 'There are only /healthz, /readyz and /metrics\n']
}

/** Serves health and metrics until the process ends, so also while it starts and drains. Gives the port that it got. */
export async function openAdminPort(host: string, port: number): Promise<number> {
  // Node would take an empty address, such as an unset shell variable leaves, for every interface.
  if (host === '') throw new HoldpointError('usage', '--admin-host must not be empty')
  const secret = readSecret()
  const server = createServer({ requestTimeout: 10_000 }, (request, response) => {
    void answer(request, secret)
      .catch((): Answer => [500, 'The metrics could not be collected\n'])
      .then(([status, text, headers]) =>
        response
          .writeHead(status, { 'content-type': 'text/plain; charset=utf-8', 'cache-control': 'no-store', ...headers })
          .end(text),
      )
  })
  await once(server.listen(port, host).unref(), 'listening').catch(cannotListen(host, port, '--admin-port'))
  return (server.address() as AddressInfo).port
}
