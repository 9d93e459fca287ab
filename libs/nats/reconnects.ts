import { connect, type ConnectionOptions, type NatsConnection } from 'nats'
import { NodeTransport } from 'nats/lib/src/node_transport.js'

const RECONNECT_MS = 200

/**
 * With another server to turn to, one that has gone silent is given up in four seconds. So is a handshake, since the
 * server waits three for the gateway to check a login.
 */
const AMONG_SEVERAL = { pingInterval: 1000, maxPingOut: 3, timeout: 4000 }

/** What the client library has, and leaves out of its public types. */
type Opened = NatsConnection & { protocol: { servers: { getServers(): { lastConnect: number }[] } } }

// The library leaves open a socket whose server never greeted it. When that server wakes and closes it, the library
// connects again without closing the connection in use, and from then on reads two streams of bytes as one.
NodeTransport.prototype.discard = function (this: NodeTransport): void {
  this.done = true
  this.socket?.destroy()
}

// Before it leaves a silent server, the library waits until that server has taken all that was written to it.
NodeTransport.prototype.disconnect = function (this: NodeTransport): void {
  void this.close()
}

/** A connection that comes back whatever happens to its server, its network or this machine's clock. */
export async function connectForGood(options: ConnectionOptions): Promise<NatsConnection> {
  let opened: Opened | undefined = undefined
  const reconnectDelayHandler = (): number => {
    // The library paces its attempts by the time of day, and would wait out a clock that has been set back.
    for (const server of opened?.protocol.servers.getServers() ?? [])
      server.lastConnect = Math.min(server.lastConnect, Date.now())
    return RECONNECT_MS * (1 + Math.random() / 2)
  }
  const pace = [options.servers].flat().length > 1 ? AMONG_SEVERAL : { pingInterval: 10_000 }
  opened = (await connect({ ...options, ...pace, maxReconnectAttempts: -1, reconnectDelayHandler })) as Opened
  return opened
}
