import { Bus, Caller } from '#nats'
import { readClaims, type NatsFiles } from '#protocol'
import type { Link } from './link.js'

export async function openNatsLink(url: string, token: string, timeoutMs: number, files?: NatsFiles): Promise<Link> {
  const claims = readClaims(token)
  const bus = await Bus.connect({ url, user: claims.name, password: token, timeoutMs, files })
  const caller = new Caller(bus, claims)
  return {
    send: (operation, request, callId, timeoutMs) => caller.call(operation, JSON.stringify(request), timeoutMs, callId),
    close: () => (caller.close(), bus.close()),
  }
}
