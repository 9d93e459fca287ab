import { Injectable, type OnModuleDestroy } from '@nestjs/common'
import type { FastifyReply, FastifyRequest } from 'fastify'
import { HoldpointError, limits, type OperationName, type TokenClaims } from '#protocol'
import { onBeat } from '#service'
import { countRefusal } from '#telemetry'
import { overloaded, partyOf, Shares } from '#transport'
import { Doorman } from '../doorman.js'
import { Callers } from './callers.js'

const SWEEP_MS = 1000
const MAX_UNREAD_BYTES = 128 * 1024 * 1024

declare module 'fastify' {
  interface FastifyRequest {
    /** Set once the request has been let in. */
    claims?: TokenClaims
  }
}

interface Visit {
  party: string
  bytes: number
  /** Taken out when it leaves, or the Set's old tables would keep every request until the next full collection. */
  reply?: FastifyReply
}

/** Lets a request in before its body is read: only with a good token, and only within its sender's share. */
@Injectable()
export class Entrance implements OnModuleDestroy {
  private readonly shares = new Shares()
  private readonly visits = new Set<Visit>()
  readonly onModuleDestroy = onBeat(SWEEP_MS, () => this.sweep())

  constructor(
    private readonly doorman: Doorman,
    private readonly callers: Callers,
  ) {}

  identify({ headers }: FastifyRequest): TokenClaims {
    const token = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1]
    if (token) return this.doorman.identify(token)
    throw new HoldpointError('unauthenticated', 'Send a token in the header `Authorization: Bearer …`')
  }

  /** The `onRequest` hook of an operation's routes. */
  hookFor(operation: OperationName): (request: FastifyRequest, reply: FastifyReply, done: () => void) => void {
    return (request, reply, done) => {
      const claims = this.identify(request)
      const party = partyOf(claims)
      if (!this.shares.hasRoom(party)) {
        countRefusal(operation, 'overloaded')
        throw overloaded
      }
      this.callers.assertRoom(party, operation)
      const { 'transfer-encoding': isChunked, 'content-length': length = 0 } = request.headers
      const bytes = Math.min(isChunked ? Infinity : Number(length), limits.requestBytes)
      this.shares.enter(party, bytes)
      request.claims = claims
      const visit = { party, bytes, reply }
      this.visits.add(visit)
      reply.raw.on('close', () => this.leave(visit))
      done()
    }
  }

  /** Whose request it is. Its share may have filled while its body came, and then that is not parsed. */
  senderOf(request: FastifyRequest, operation: OperationName): TokenClaims {
    const claims = request.claims!
    this.callers.assertRoom(partyOf(claims), operation)
    return claims
  }

  private leave(visit: Visit): void {
    if (this.visits.delete(visit)) this.shares.leave(visit.party, visit.bytes)
    visit.reply = undefined
  }

  /** Answers that a sender does not read stay in memory, so past a limit their connections are closed. */
  private sweep(): void {
    const unread = new Map<string, number>()
    for (const visit of this.visits) {
      const { party, reply } = visit
      const { socket } = reply!.request.raw
      const { writableLength } = reply!.raw
      unread.set(party, (unread.get(party) ?? 0) + writableLength)
      if (writableLength > 0 && unread.get(party)! > MAX_UNREAD_BYTES) socket.destroy()
      // A response that waits behind another on its connection is not told when that closes.
      if (socket.destroyed) this.leave(visit)
    }
  }
}
