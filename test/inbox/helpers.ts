import { join } from 'node:path'
import { KeyFolder, Tickets } from '#keys'
import { openPage } from '../support/browser.js'

/** What `holdpoint inbox-link` prints, without the cost of a process. */
export function linkFor(gate, name, ttlMs?) {
  const tickets = new Tickets(new KeyFolder(join(gate.data, 'keys')).read('tokens.key'))
  return `${gate.url}/inbox/sign-in/link?ticket=${tickets.issue('link', { name }, ttlMs)}`
}

export async function press(page, name) {
  await Promise.all([page.waitForEvent('load'), page.getByRole('button', { name, exact: true }).click()])
}

export async function signedIn(browser, gate, name, options?) {
  const page = await openPage(browser, options)
  await page.goto(linkFor(gate, name))
  await press(page, `Sign in as ${name}`)
  return page
}

export const textOf = async (page, selector = 'main') => (await page.innerText(selector)).replace(/\s+/g, ' ')

/** Waits for text to appear without a reload. */
export const shows = (page, text) => page.getByText(text).first().waitFor()

export const cookieOf = async (page) =>
  (await page.context().cookies()).map(({ name, value }) => `${name}=${value}`).join('; ')

/** One request, as a browser on the same site would send it. With `fields`, it posts them. */
export async function send(url, { cookie = '', fields = undefined, headers = {} } = {}) {
  const response = await fetch(url, {
    method: fields ? 'POST' : 'GET',
    body: fields && new URLSearchParams(fields),
    headers: { cookie, origin: new URL(url).origin, ...headers },
    redirect: 'manual',
  })
  return {
    status: response.status,
    headers: response.headers,
    location: response.headers.get('location'),
    cookie: response.headers.get('set-cookie')?.split(';')[0],
    text: (await response.text()).replace(/\s+/g, ' '),
  }
}
