import { TICKET_TTL_MS } from '#keys'
import type { HoldpointError } from '#protocol'
import { HOME, withQuery } from '../web.js'
import { html, type Html } from './html.js'
import { lone } from './layout.js'
import { hidden, refused } from './parts.js'

export function signInPage({ byEmail, provider }: { byEmail: boolean; provider?: string }, next: string): Html {
  return lone('Sign in', [
    html`<p class="quiet">Decisions are recorded under your name.</p>`,
    provider &&
      html`<a class="button primary" href="${withQuery(`${HOME}/sign-in/oidc`, { next })}"
        >Continue with ${provider}</a
      >`,
    byEmail &&
      html`<form method="post" action="${HOME}/sign-in/email">
        ${hidden({ next })}
        <label>Email address <input name="email" type="email" autocomplete="email" required /></label>
        <button class="${!provider && 'primary'}">Email me a code</button>
      </form>`,
    !provider &&
      !byEmail &&
      html`<p>Ask whoever runs this gate for a link. They make one with <code>holdpoint inbox-link NAME</code>.</p>`,
  ])
}

export function codePage({ email, next }: { email: string; next: string }, refusal?: HoldpointError): Html {
  return lone(
    'Check your email',
    html`${refused(refusal)}
      <p class="quiet">
        If <bdi>${email}</bdi> may sign in here, a code is on its way. It works once, in this browser, for
        ${TICKET_TTL_MS / 60_000} minutes.
      </p>
      <form method="post" action="${HOME}/sign-in/code">
        <label>Code <input name="code" inputmode="numeric" autocomplete="one-time-code" required autofocus /></label>
        <button class="primary">Sign in</button>
      </form>
      <a href="${withQuery(`${HOME}/sign-in`, { next })}">Ask for a new code</a>`,
  )
}

export function linkPage(name: string, ticket: string): Html {
  return lone(
    'Sign in',
    html`<p class="quiet">This link works once.</p>
      <form method="post" action="${HOME}/sign-in/link">
        ${hidden({ ticket })}<button class="primary" autofocus>Sign in as ${name}</button>
      </form>`,
  )
}
