import { LRUCache } from 'lru-cache'
import { answerSubject, readCallSubject, type Sender } from '#protocol'
import { partyOf } from './shares.js'

/** All that a call's subject says. */
interface Origin {
  sender: Sender
  operation: string
  party: string
  replyTo: string
}

/** A sender that does not pack its calls repeats the same few subjects, once for each call. */
const origins = new LRUCache<string, Origin>({
  maxSize: 4 * 1024 * 1024,
  sizeCalculation: (_origin, subject) => 300 + 4 * subject.length,
})

export function originOf(subject: string): Origin {
  let origin = origins.get(subject)
  if (!origin) {
    const { sender, operation, inbox } = readCallSubject(subject)
    origin = { sender, operation, party: partyOf(sender), replyTo: answerSubject(sender, inbox) }
    origins.set(subject, origin)
  }
  return origin
}
