import { z } from 'zod'
import { emailAddress } from '../fields.js'

export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|\[::1\])$/i.test(hostname)
}

const url = z
  .url({ protocol: /^smtps?$/, hostname: /./, abort: true, error: 'must be an smtp:// or smtps:// URL' })
  .refine(
    (text) => /^smtps?:\/\/([^/?#%]|%[0-7][\da-f]|%[c-f][\da-f](%[89ab][\da-f])+)+\/?$/i.test(text),
    'takes no path or query; percent-encode any / ? # or % in the password',
  )

const from = z.string().transform((text, context) => {
  const [, name = '', address = text.trim()] = /^\s*"?([^"<>\r\n]*?)"?\s*<(.*)>\s*$/.exec(text) ?? []
  if (!emailAddress.safeParse(address).success)
    context.addIssue('must be an address, such as gate@example.com or Holdpoint <gate@example.com>')
  return { name, address }
})

export interface SmtpServer {
  host: string
  port: number
  auth?: { user: string; pass: string }
  secure: boolean
  ignoreTLS: boolean
  requireTLS: boolean
}

/** A password crosses the network only under TLS. On loopback nothing crosses it, and certificates are seldom valid. */
function serverAt(url: URL): SmtpServer {
  const secure = url.protocol === 'smtps:'
  const ignoreTLS = !secure && isLoopback(url)
  const user = decodeURIComponent(url.username)
  return {
    // Left to DNS, "localhost" might be anywhere.
    host: ignoreTLS && /^localhost$/i.test(url.hostname) ? '127.0.0.1' : url.hostname.replace(/^\[|\]$/g, ''),
    port: Number(url.port) || (secure ? 465 : 587),
    auth: user ? { user, pass: decodeURIComponent(url.password) } : undefined,
    secure,
    ignoreTLS,
    requireTLS: !secure && !ignoreTLS && user !== '',
  }
}

export const emailSchema = z
  .strictObject({ url, from })
  .transform(({ url, from }) => ({ server: serverAt(new URL(url)), from }))
