import { describe, expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { maskedReview } from '#review'
import { emailSchema } from '../../dist/libs/config/channels/email.js'
import { createChannel, diagnose } from '../../dist/services/approval-broker/channels/email/index.js'
import { approvalLetter } from '../../dist/services/approval-broker/channels/email/letter.js'
import { TestSmtp } from '../support/smtp.js'
import { FROM } from './email-helpers.js'

const parse = (url, from = FROM) => emailSchema.parse({ url, from })
const configOf = (email) => ({ settings: { channels: { email } } })
const login = { user: 'gate', pass: 'secret' }

describe('settings', () => {
  test.each([
    ['smtp://h.example.com?ignoreTLS=true', FROM, 'no path or query'],
    ['smtp://u:100%@h.example.com', FROM, 'percent-encode'],
    ['https://h.example.com', FROM, 'smtp://'],
    ['smtp://h.example.com', 'Holdpoint', 'must be an address'],
    ['smtp://h.example.com', 'a@example.com\r\nBcc: b@example.com', 'must be an address'],
  ])('%s from %j is refused', (url, from, cause) => expect(() => parse(url, from)).toThrow(cause))

  test.each([
    ['smtp://u:p@127.0.0.1.example.com', { port: 587, requireTLS: true, ignoreTLS: false }],
    ['smtps://u:p@h.example.com', { port: 465, secure: true }],
    ['smtp://h.example.com:25', { port: 25, requireTLS: false, ignoreTLS: false }],
    ['smtp://u:p@[::1]:1025', { host: '::1', requireTLS: false }],
  ])('%s', (url, server) => expect(parse(url).server).toMatchObject(server))

  test.each([
    ['offers no STARTTLS', {}],
    ['has a certificate that nobody vouches for', { disabledCommands: [] }],
  ])('a remote server that %s never gets the password', async (_name, options) => {
    const smtp = await TestSmtp.start({ login, ...options })
    const remote = parse('smtp://gate:secret@mail.example.com')
    const found = await diagnose(
      configOf({ ...remote, server: { ...remote.server, host: '127.0.0.1', port: smtp.port } }),
    )
    await smtp.stop()
    expect(found).toMatchObject([{ ok: false, detail: expect.stringContaining('TLS failed') }])
    expect(smtp.logins).toEqual([])
  })
})

test('a sign-in code is mailed, and a failure names its cause', async () => {
  const smtp = await TestSmtp.start()
  const channel = createChannel({ config: configOf(parse(smtp.url)), log: { warn() {} } })
  try {
    await channel.sendCode('dana@example.com', '481516')
    expect((await smtp.received('dana@example.com', '481516')).subject).not.toContain('481516')
    smtp.onRecipient = () => smtp.dropConnections()
    await expect(channel.sendCode('dana@example.com', '234200')).rejects.toThrow('smtp_unreachable')
  } finally {
    await Promise.all([channel.stop(), smtp.stop()])
  }
})

test('whatever users write adds no tag, no line and no encoded word', async () => {
  const pieces = fc.constantFrom('<b>', '"', '&', '\n', '\r', '\u202E', '=?', '=', '?', '😀', 'x'.repeat(300))
  const text = fc.array(pieces, { minLength: 1 }).map((parts) => `a${parts.join('')}`)
  const letterOf = (said) =>
    approvalLetter({
      kind: 'request',
      action: { tool: said, agent: 'bot', user: said, resource: said, policy: { reason: said }, expiresAt: 0 },
      review: maskedReview({ input: { [said]: said }, summary: said }),
      reviewUrl: 'https://gate.example.com/',
    })
  const plain = letterOf('a')
  const shape = ({ html, text }) => [
    html.replace(/<p><strong>.*\n/, '').match(/<\/?\w+/g),
    text.match(/^ {2}/gm).length,
  ]
  const staysText = (said) => {
    const letter = letterOf(said)
    expect(shape(letter)).toEqual(shape(plain))
    expect(letter.subject).not.toMatch(/[\r\n\u202E]|=\?/)
    expect(letter.text).not.toMatch(/[\r\u202E]|\n(?! {2}|\n|Arguments|This is cut|Review and|The link)/)
  }
  await fc.assert(fc.property(text, staysText), { seed: 1 })
})
