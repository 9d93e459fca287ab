import { createTransport, type NodemailerError, type Transporter } from 'nodemailer'
import type { Config } from '#config'

export type EmailSettings = NonNullable<Config['settings']['channels']['email']>

export interface SmtpFailure {
  code: string
  isFinal?: true
  /** The cause, and what to do about it. */
  advice: string
}

export function openPool({ server, from }: EmailSettings, maxConnections: number): Transporter {
  return createTransport(
    {
      ...server,
      pool: true,
      maxConnections,
      // The ledger retries, with back-off and on the record.
      maxRequeues: 0,
      dnsTimeout: 5000,
      connectionTimeout: 10_000,
      greetingTimeout: 10_000,
      socketTimeout: 15_000,
      disableFileAccess: true,
      disableUrlAccess: true,
    },
    { from, headers: { 'Auto-Submitted': 'auto-generated', 'X-Auto-Response-Suppress': 'OOF, AutoReply' } },
  )
}

/** Only a refusal of this recipient or this message is final. Whatever an operator can mend is tried again. */
export function smtpFailure(error: unknown): SmtpFailure {
  const { code, command, message, responseCode = 0 } = error as NodemailerError
  if (code === 'ETLS' || /certificate|\b(SSL|TLS)\b/.test(responseCode ? '' : message)) {
    const advice = 'TLS failed. Use smtps:// for port 465 and smtp:// for STARTTLS, and check the certificate'
    return { code: 'smtp_tls_failed', advice }
  }
  if (responseCode >= 400 && responseCode < 500)
    return { code: 'smtp_deferred', advice: 'The server said to try later' }
  if (code === 'EAUTH' || responseCode === 530)
    return { code: 'smtp_auth_failed', advice: 'The login failed. Check the user and password in channels.email.url' }
  if (responseCode >= 500 && command === 'MAIL FROM')
    return { code: 'sender_refused', advice: 'The server refused the sender. Check channels.email.from' }
  if (responseCode >= 500 && command === 'RCPT TO')
    return { code: 'recipient_refused', isFinal: true, advice: 'The server refused the recipient' }
  if (responseCode >= 500 && command === 'DATA')
    return { code: 'message_refused', isFinal: true, advice: 'The server refused the message' }
  return {
    code: 'smtp_unreachable',
    advice: 'The server did not answer. Check the host and port in channels.email.url',
  }
}
