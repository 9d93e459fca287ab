import { once } from 'node:events'
import { connect, createServer } from 'node:net'

/** A TCP proxy on loopback. With several targets it is a load balancer, which passes over one that refuses. */
export class Relay {
  /** For each connection, the function that ends it and the one that gives its socket to the target. */
  pairs = new Map()
  turn = 0
  /** `open`; `cut`, which refuses connections; or `deaf`, which passes requests on and drops what comes back. */
  state = 'open'
  server = createServer({ noDelay: true }, (near) => this.accept(near))

  static async to(...ports) {
    const relay = Object.assign(new Relay(), { ports })
    await once(relay.server.listen(0, '127.0.0.1'), 'listening')
    return relay
  }

  get address() {
    return `127.0.0.1:${this.server.address().port}`
  }

  set(state) {
    // TCP cannot lose bytes and go on, so a connection that has lost some ends.
    if (state === 'cut' || this.state === 'deaf') for (const end of this.pairs.keys()) end()
    this.state = state
  }

  /** Answers nats-server's pings for a client that is frozen. Gives the function that stops it. */
  keepAlive() {
    const timer = setInterval(() => this.pairs.forEach((far) => far().write('PONG\r\n')), 1000)
    return () => clearInterval(timer)
  }

  close() {
    this.set('cut')
    this.server.close()
  }

  accept(near) {
    let far
    const end = () => (this.pairs.delete(end), near.destroy(), far?.destroy())
    near.on('error', end).on('close', end)
    if (this.state === 'cut') return end()
    this.pairs.set(end, () => far)
    const first = this.turn++
    const dial = (tries) => {
      if (tries === this.ports.length || near.destroyed) return end()
      far = connect({ host: '127.0.0.1', port: this.ports[(first + tries) % this.ports.length], noDelay: true })
      far.once('error', () => dial(tries + 1))
      far.once('connect', () => {
        far.removeAllListeners('error').on('error', end).on('close', end)
        near.pipe(far)
        far.on('data', (bytes) => this.state === 'open' && near.write(bytes))
      })
    }
    dial(0)
  }
}
