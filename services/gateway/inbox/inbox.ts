import { readFileSync } from 'node:fs'
import { Injectable } from '@nestjs/common'
import type { FastifyError, FastifyInstance } from 'fastify'
import { errorFrom, HoldpointError } from '#protocol'
import { Runtime } from '#service'
import { toWireError } from '#transport'
import { translate } from '../http/problems.js'
import { ActionRoutes } from './deciding/action-routes.js'
import { BulkRoutes } from './deciding/bulk-routes.js'
import { Desk } from './deciding/desk.js'
import { ListRoutes } from './deciding/list-routes.js'
import { Overview } from './deciding/overview.js'
import { RunRoutes } from './deciding/run-routes.js'
import { failurePage } from './pages/layout.js'
import { Codes } from './signing-in/codes.js'
import { Provider } from './signing-in/provider.js'
import { Sessions, SignInNeeded } from './signing-in/sessions.js'
import { SignInRoutes } from './signing-in/sign-in-routes.js'
import { Tally } from './signing-in/tally.js'
import { assertSameOrigin, HOME, safeNext, show, withQuery } from './web.js'

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'cache-control': 'no-store',
}

const ASSETS = { 'inbox.js': 'text/javascript', 'inbox.css': 'text/css', 'icon.svg': 'image/svg+xml' }

/** The web inbox: pages made here, plain forms, and one small script that keeps them live. */
@Injectable()
export class Inbox {
  constructor(
    private readonly runtime: Runtime,
    private readonly signIn: SignInRoutes,
    private readonly lists: ListRoutes,
    private readonly actions: ActionRoutes,
    private readonly bulk: BulkRoutes,
    private readonly runs: RunRoutes,
  ) {}

  mount(server: FastifyInstance): void {
    void server.register((app, _options, done) => (this.addTo(app), done()), { prefix: HOME })
  }

  private addTo(app: FastifyInstance): void {
    app.addHook('onRequest', (request, reply, done) => {
      void reply.headers(HEADERS)
      if (request.method === 'POST') assertSameOrigin(request, this.runtime.publicUrl)
      done()
    })
    app.setErrorHandler((error: FastifyError, request, reply) => {
      if (error instanceof SignInNeeded) {
        const page = request.url.replace(/(\/(decision|edit|revocation))?(\?.*)?$/s, '')
        return reply.redirect(withQuery(`${HOME}/sign-in`, { next: safeNext(page) }), 303)
      }
      const refusal = errorFrom(toWireError(translate(error), this.runtime.log))
      return show(reply, failurePage(refusal), refusal)
    })
    app.setNotFoundHandler(() => {
      throw new HoldpointError('not_found', 'There is no such page')
    })
    for (const [name, type] of Object.entries(ASSETS)) {
      const text = readFileSync(new URL(`browser/${name}`, import.meta.url), 'utf8')
      app.get(`/${name}`, (_request, reply) => reply.type(`${type}; charset=utf-8`).send(text))
    }
    for (const routes of [this.signIn, this.lists, this.actions, this.bulk, this.runs]) routes.addTo(app)
  }
}

export const inboxProviders = [
  ...[Inbox, SignInRoutes, ListRoutes, ActionRoutes, BulkRoutes, RunRoutes],
  ...[Sessions, Tally, Codes, Provider, Desk, Overview],
]
