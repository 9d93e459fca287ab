import type { HoldpointError } from '#protocol'
import { HOME } from '../web.js'
import { html, type Content, type Html } from './html.js'
import { hidden, refused } from './parts.js'

export const MOST_COUNTED = 999

export const lists = {
  awaiting: { path: '', tab: 'Inbox', title: 'Waiting for you', empty: 'Nothing is waiting for you.' },
  history: { path: '/history', tab: 'History', title: 'History', empty: 'Nothing has been decided yet.' },
  standing: {
    path: '/standing',
    tab: 'Standing',
    title: 'Standing approvals',
    empty: 'No standing approval is in force.',
  },
  unknown: { path: '/unknown', tab: 'Unknown', title: 'Outcome unknown', empty: 'Every outcome is known.' },
}
export type ListName = keyof typeof lists

/** What every page of a signed-in person shows. */
export interface Frame {
  name: string
  csrf: string
  awaiting: number
  unknown: number
}

interface Page {
  title: string
  list?: ListName
  /** Where the script fetches the parts that are marked `data-live`. */
  liveUrl?: string
}

const brand = html`<a class="brand" href="${HOME}"
  ><img src="${HOME}/icon.svg" alt="" width="24" height="24" />Holdpoint</a
>`

function whole(title: string, body: Html): Html {
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>${title} · Holdpoint</title>
        <link rel="icon" href="${HOME}/icon.svg" />
        <link rel="stylesheet" href="${HOME}/inbox.css" />
        <script type="module" src="${HOME}/inbox.js"></script>
      </head>
      <body>
        ${body}
      </body>
    </html>`
}

function tab(frame: Frame, list: ListName, isCurrent: boolean): Html {
  const count = list === 'awaiting' || list === 'unknown' ? frame[list] : 0
  const shown =
    count > 0 && html`<span class="count ${list}">${count > MOST_COUNTED ? `${MOST_COUNTED}+` : count}</span>`
  return html`<a href="${HOME}${lists[list].path}" aria-current="${isCurrent ? 'page' : 'false'}"
    >${lists[list].tab} ${shown}</a
  >`
}

export function framed(frame: Frame, { title, list, liveUrl }: Page, content: Content): Html {
  return whole(
    title,
    html`<a class="skip" href="#main">Skip to the content</a>
      <header class="top">
        ${brand}
        <nav id="tabs" data-live>
          ${(Object.keys(lists) as ListName[]).map((each) => tab(frame, each, each === list))}
        </nav>
        <form method="post" action="${HOME}/sign-out">
          ${hidden({ csrf: frame.csrf })}<bdi>${frame.name}</bdi><button class="bare">Sign out</button>
        </form>
      </header>
      <main id="main" data-live-url="${liveUrl}">
        <p id="offline" class="notice warn" role="status" hidden>
          This page is not being kept up to date. Still trying.
        </p>
        ${content}
      </main>`,
  )
}

/** A page for someone who may not be signed in. */
export function lone(title: string, content: Content): Html {
  return whole(
    title,
    html`<main class="lone">
      ${brand}
      <div class="card">
        <h1>${title}</h1>
        ${content}
      </div>
    </main>`,
  )
}

export function failurePage(refusal: HoldpointError): Html {
  const isMissing = refusal.code === 'not_found'
  return lone(isMissing ? 'Not found' : 'That did not work', [
    refused(refusal),
    isMissing && html`<p class="quiet">An action is shown only to the people who were asked about it.</p>`,
    html`<a class="button" href="${HOME}">Go to the inbox</a>`,
  ])
}
