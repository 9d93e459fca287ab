import type { Message } from '#nats'
import type { Delivery } from './call.js'

/** Well inside the shortest time for which a consumer waits for an acknowledgement. */
const PROGRESS_MS = 1500

/** Turns messages of a file stream into deliveries, and keeps those in hand from going to another replica as well. */
export class EventDesk {
  private readonly inHand = new Map<string, NodeJS.Timeout>()

  open(message: Message): Delivery[] {
    // The reply subject is $JS.ACK.<stream>.<consumer>.<delivery count>.<stream sequence>.…
    const [, , stream, , , sequence] = message.reply!.split('.')
    const key = `${stream} ${sequence}`
    if (this.inHand.has(key)) return []
    this.inHand.set(key, setInterval(() => message.respond('+WPI'), PROGRESS_MS).unref())
    const finish = (isAcknowledged: boolean): void => {
      clearInterval(this.inHand.get(key))
      this.inHand.delete(key)
      if (isAcknowledged) message.respond('+ACK')
    }
    return [{ subject: message.subject, data: message.data, finish }]
  }
}
