import { Injectable } from '@nestjs/common'
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify'
import type { Identity } from '#config'
import type { Ticket } from '#keys'
import { HoldpointError } from '#protocol'
import { label, validate } from '#schemas'
import { Runtime } from '#service'
import { Desk } from '../deciding/desk.js'
import { codePage, linkPage, signInPage } from '../pages/sign-in.js'
import { asRefusal, clientOf, fieldsFrom, HOME, safeNext, show } from '../web.js'
import { Codes, type Challenge } from './codes.js'
import { Provider, type Journey } from './provider.js'
import { Sessions, type Admission } from './sessions.js'
import { Tally } from './tally.js'

const ATTEMPTS_PER_CLIENT = 30
const SIGN_IN = `${HOME}/sign-in`

@Injectable()
export class SignInRoutes {
  constructor(
    private readonly runtime: Runtime,
    private readonly sessions: Sessions,
    private readonly tally: Tally,
    private readonly codes: Codes,
    private readonly provider: Provider,
    private readonly desk: Desk,
  ) {}

  addTo(app: FastifyInstance): void {
    const { channels, inbox } = this.runtime.config.settings
    const ways = { byEmail: channels.email !== undefined, provider: inbox.oidc?.name }
    app.get('/sign-in', (request, reply) => show(reply, signInPage(ways, nextOf(request))))
    app.post('/sign-out', async (request, reply) => {
      await this.sessions.end(request, reply)
      return reply.redirect(SIGN_IN, 303)
    })

    // Mail scanners and previews load links, so loading this one spends nothing.
    app.get('/sign-in/link', (request, reply) =>
      show(reply, linkPage(this.link(request).name, fieldsFrom(request).get('ticket')!)),
    )
    app.post('/sign-in/link', async (request, reply) => {
      const { id, name } = this.link(request)
      if (await this.tally.take('spent', id)) return this.enter(reply, { name }, HOME)
      throw new HoldpointError('forbidden', 'This link has been used. Make another with `holdpoint inbox-link`.')
    })

    app.get('/sign-in/oidc', async (request, reply) => {
      const { url, journey } = await this.provider.depart(this.callbackUrl(request), nextOf(request))
      this.sessions.give(reply, 'journey', journey)
      return reply.redirect(url, 303)
    })
    app.get('/sign-in/callback', async (request, reply) => {
      const journey = this.begun<Journey>(request, 'journey')
      await this.limitClient(request, 'callbacks')
      if (!(await this.tally.take('spent', journey.id)))
        throw new HoldpointError('forbidden', 'This sign-in has been used. Start again.')
      const url = new URL(`${this.callbackUrl(request)}?${fieldsFrom(request).toString()}`)
      return this.enter(reply, await this.provider.arrive(url, journey), journey.next)
    })

    if (ways.byEmail) this.addCodeRoutes(app)
  }

  private addCodeRoutes(app: FastifyInstance): void {
    app.post('/sign-in/email', async (request, reply) => {
      const email = validate(label.max(254), fieldsFrom(request).get('email')?.trim(), 'The address is invalid')
      const next = nextOf(request)
      await this.limitClient(request, 'addresses')
      const addressOnFile = async (): Promise<string | undefined> =>
        (await this.sessions.personOf(await this.admissionOf({ email }, next)))?.email
      this.sessions.give(reply, 'challenge', await this.codes.challenge(email, next, addressOnFile))
      return reply.redirect(`${SIGN_IN}/code`, 303)
    })
    app.get('/sign-in/code', (request, reply) => show(reply, codePage(this.begun<Challenge>(request, 'challenge'))))
    app.post('/sign-in/code', async (request, reply) => {
      const challenge = this.begun<Challenge>(request, 'challenge')
      const refusal = await this.codes.spend(challenge, fieldsFrom(request).get('code') ?? '').catch(asRefusal)
      if (refusal) return show(reply, codePage(challenge, refusal), refusal)
      return this.enter(reply, { email: challenge.email }, challenge.next)
    })
  }

  private async enter(reply: FastifyReply, identity: Identity, next: string): Promise<FastifyReply> {
    const admission = await this.admissionOf(identity, next)
    if (!(await this.sessions.personOf(admission))) {
      const remedy = 'If an agent asked on your behalf, sign in from the link to its request.'
      throw new HoldpointError('forbidden', `You are not among this gate's approvers. ${remedy}`)
    }
    this.sessions.begin(reply, admission)
    return reply.redirect(next, 303)
  }

  /** The directory cannot be searched by address, so someone who is only there is found through their own action. */
  private async admissionOf(identity: Identity, next: string): Promise<Admission> {
    const actionId = /^\/inbox\/actions\/([^/]+)/.exec(next)?.[1]
    return { identity, entry: actionId === undefined ? undefined : await this.desk.entryOf(identity, actionId) }
  }

  private link(request: FastifyRequest): Ticket<{ name: string }> {
    const ticket = this.sessions.tickets.read<{ name: string }>('link', fieldsFrom(request).get('ticket') ?? '')
    if (ticket) return ticket
    throw new HoldpointError(
      'forbidden',
      'This link has expired or is not whole. Make another with `holdpoint inbox-link`.',
    )
  }

  private begun<Data>(request: FastifyRequest, purpose: string): Ticket<Data> {
    const ticket = this.sessions.carried<Data>(request, purpose)
    if (ticket) return ticket
    throw new HoldpointError('forbidden', 'This sign-in has expired, or began in another browser. Start again.')
  }

  private limitClient(request: FastifyRequest, kind: string): Promise<void> {
    return this.tally.limit(kind, clientOf(request, this.runtime.config.settings.inbox.proxies), ATTEMPTS_PER_CLIENT)
  }

  private callbackUrl({ host }: FastifyRequest): string {
    return `${this.runtime.publicUrl ?? `http://${host}`}${SIGN_IN}/callback`
  }
}

function nextOf(request: FastifyRequest): string {
  return safeNext(fieldsFrom(request).get('next'))
}
