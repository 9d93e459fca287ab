import { once } from 'node:events'
import { simpleParser } from 'mailparser'
import { SMTPServer } from 'smtp-server'
import { eventually } from './gate.js'

export function smtpError(responseCode, message = 'Refused') {
  return Object.assign(new Error(message), { responseCode })
}

/** A real SMTP server on loopback. Given a `login` of `{ user, pass }`, it demands that. */
export class TestSmtp {
  /** As mailparser gives them, each with `recipients` from its envelope. */
  messages = []
  /** Every login that a client tried. */
  logins = []
  mostConnections = 0
  /** Gets each address, and may throw an `smtpError`, or wait. */
  onRecipient = () => {}
  /** The same for each message, before it is kept. */
  onMessage = () => {}
  port = 0
  login
  server

  static async start({ login = undefined, ...options } = {}) {
    const smtp = new TestSmtp()
    smtp.login = login
    await smtp.listen(options)
    return smtp
  }

  get url() {
    const { user, pass } = this.login ?? {}
    return `smtp://${user ? `${encodeURIComponent(user)}:${encodeURIComponent(pass)}@` : ''}127.0.0.1:${this.port}`
  }

  /** Listens, on the same port as before. */
  async listen(options = {}) {
    const answer = (work, done) => void work().then(() => done(), done)
    this.server = new SMTPServer({
      disabledCommands: ['STARTTLS'],
      disableReverseLookup: true,
      allowInsecureAuth: true,
      authOptional: !this.login,
      closeTimeout: 1,
      onAuth: ({ username: user, password: pass }, _session, done) => {
        this.logins.push({ user, pass })
        const isRight = user === this.login?.user && pass === this.login?.pass
        done(isRight ? null : smtpError(535, 'Bad credentials'), { user })
      },
      onRcptTo: ({ address }, _session, done) => {
        this.mostConnections = Math.max(this.mostConnections, this.server.connections.size)
        answer(async () => this.onRecipient(address), done)
      },
      onData: (stream, { envelope }, done) =>
        answer(async () => {
          const recipients = envelope.rcptTo.map(({ address }) => address)
          const message = Object.assign(await simpleParser(stream), { recipients })
          await this.onMessage(message)
          this.messages.push(message)
        }, done),
      ...options,
    })
    // A client that is killed resets its connection.
    this.server.on('error', () => {})
    await once(this.server.listen(this.port, '127.0.0.1'), 'listening')
    this.port = this.server.server.address().port
  }

  /** The messages whose text holds this, such as an action's id. */
  about(text) {
    return this.messages.filter((message) => message.text.includes(text))
  }

  /** Waits for a message to this address whose text holds `text`, and gives the newest. */
  received(address, text = '') {
    return eventually(() => this.about(text).findLast(({ recipients }) => recipients.includes(address)))
  }

  dropConnections() {
    for (const connection of this.server.connections) connection._socket.destroy()
  }

  async stop() {
    this.dropConnections()
    await new Promise((resolve) => this.server.close(resolve))
  }
}
