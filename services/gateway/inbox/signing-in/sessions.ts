import { randomBytes } from 'node:crypto'
import { Injectable } from '@nestjs/common'
import type { FastifyReply, FastifyRequest } from 'fastify'
import type { Identity, KnownPerson } from '#config'
import { isSame, TICKET_TTL_MS, Tickets, type Ticket } from '#keys'
import type { Plan } from '#lifecycle'
import { HoldpointError } from '#protocol'
import { Runtime } from '#service'
import { fieldsFrom, HOME } from '../web.js'
import { Tally } from './tally.js'

/** What was proved at sign-in. Who that is, is asked of the configuration again at each request. */
export interface Admission {
  identity: Identity
  /** Where the directory knows them, if it does. */
  entry?: Pick<Plan, 'user' | 'tenant'>
}

type Session = Admission & { csrf: string }
export type Visitor = Ticket<Session> & { person: KnownPerson }

export class SignInNeeded extends Error {}

@Injectable()
export class Sessions {
  readonly tickets: Tickets

  constructor(
    private readonly runtime: Runtime,
    private readonly tally: Tally,
  ) {
    this.tickets = new Tickets(runtime.keys.read('tokens.key'))
  }

  /** Whoever is signed in. What they post must carry their session's own token. */
  async visitor(request: FastifyRequest): Promise<Visitor> {
    const session = this.session(request)
    if (session && this.runtime.revocations.has(session.id)) throw new SignInNeeded()
    const person = session && !(await this.tally.hasEnded(session.id)) && (await this.personOf(session))
    if (!person) throw new SignInNeeded()
    return { ...session, person }
  }

  async personOf({ identity, entry }: Admission): Promise<KnownPerson | undefined> {
    const { people } = this.runtime.config
    if (identity.name !== undefined) {
      const person = people.named(identity.name)
      return person?.name === identity.name ? person : undefined
    }
    const listed = people.named(identity.auth0 ?? '') ?? people.named(identity.email ?? '')
    const about = entry ?? (listed && { user: listed.name })
    return about && people.identify(identity, about)
  }

  begin(reply: FastifyReply, admission: Admission): void {
    const session: Session = { ...admission, csrf: randomBytes(18).toString('base64url') }
    this.give(reply, 'session', session, this.runtime.config.settings.inbox.sessionTtlMs)
  }

  async end(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const session = this.session(request)
    if (session) await this.tally.end(session.id)
    this.setCookie(reply, 'session', '', 0)
  }

  /** Has the browser carry a ticket in a cookie. */
  give(reply: FastifyReply, purpose: string, data: object, ttlMs = TICKET_TTL_MS): void {
    this.setCookie(reply, purpose, this.tickets.issue(purpose, data, ttlMs), ttlMs)
  }

  carried<Data>({ headers }: FastifyRequest, purpose: string): Ticket<Data> | undefined {
    const lead = `${this.cookieName(purpose)}=`
    const cookie = headers.cookie?.split(/;\s*/).find((pair) => pair.startsWith(lead))
    return this.tickets.read<Data>(purpose, cookie?.slice(lead.length))
  }

  private session(request: FastifyRequest): Ticket<Session> | undefined {
    const session = this.carried<Session>(request, 'session')
    if (!session || request.method !== 'POST' || isSame(fieldsFrom(request).get('csrf') ?? '', session.csrf))
      return session
    throw new HoldpointError('forbidden', 'This form is not from your present sign-in. Load the page again.')
  }

  /** Lax, so that a link in an email or a card arrives signed in. */
  private setCookie(reply: FastifyReply, purpose: string, value: string, ttlMs: number): void {
    const scope = this.isSecure ? 'Path=/; Secure' : `Path=${HOME}`
    const rest = `Max-Age=${Math.ceil(ttlMs / 1000)}; ${scope}; HttpOnly; SameSite=Lax`
    void reply.header('set-cookie', `${this.cookieName(purpose)}=${value}; ${rest}`)
  }

  /** No other host, not even a sibling, can set a cookie that has this prefix. */
  private cookieName(purpose: string): string {
    return `${this.isSecure ? '__Host-' : ''}holdpoint-${purpose}`
  }

  private get isSecure(): boolean {
    return this.runtime.publicUrl?.startsWith('https:') ?? false
  }
}
