import { createPrivateKey, sign, type KeyObject } from 'node:crypto'
import { Codec } from 'nkeys.js/lib/codec.js'
import { Prefix } from 'nkeys.js'
import { messageOf } from '#protocol'
import type { Bus } from './bus.js'

export interface Login {
  user?: string
  password?: string
}

export interface Permissions {
  publish: string[]
  subscribe: string[]
}

export interface Admission extends Permissions {
  account: string
  name: string
}

interface LoginRequest {
  nats: { server_id: { id: string }; user_nkey: string; connect_opts: { user?: string; pass?: string } }
}

const encode = (value: object): string => Buffer.from(JSON.stringify(value)).toString('base64url')

/**
 * Answers the server's auth callout, so that a token is a NATS password and the server's configuration lists no
 * agents. It signs with `node:crypto`: the NATS libraries sign in JavaScript, and would stall the process at each login.
 */
export class LoginIssuer {
  /** The key as the server's configuration names it. */
  readonly publicKey: string
  private readonly key: KeyObject

  constructor(privateKeyPem: string) {
    this.key = createPrivateKey(privateKeyPem)
    const raw = Buffer.from(this.key.export({ format: 'jwk' }).x!, 'base64url')
    this.publicKey = Buffer.from(Codec.encode(Prefix.Account, raw)).toString()
  }

  /** `admit` throws to refuse. Only the server can publish in the account that `bus` is in. */
  serve(bus: Bus, admit: (login: Login) => Admission): void {
    bus.subscribe('$SYS.REQ.USER.AUTH', (message) => message.respond(this.answer(message.data, admit)), 'logins')
  }

  private answer(request: Uint8Array, admit: (login: Login) => Admission): string {
    const claims = Buffer.from(Buffer.from(request).toString().split('.')[1]!, 'base64url').toString()
    const { server_id: server, user_nkey: user, connect_opts: login } = (JSON.parse(claims) as LoginRequest).nats
    let verdict: { jwt: string } | { error: string }
    try {
      const { account, name, publish, subscribe } = admit({ user: login.user, password: login.pass })
      const rights = { pub: { allow: publish }, sub: { allow: subscribe }, subs: -1, data: -1, payload: -1 }
      verdict = { jwt: this.sign({ sub: user, aud: account, name }, { type: 'user', ...rights }) }
    } catch (error) {
      verdict = { error: messageOf(error) }
    }
    return this.sign({ sub: user, aud: server.id }, { type: 'authorization_response', ...verdict })
  }

  private sign(claims: object, nats: object): string {
    const payload = {
      ...claims,
      iss: this.publicKey,
      iat: Math.floor(Date.now() / 1000),
      nats: { ...nats, version: 2 },
    }
    const signed = `${encode({ typ: 'JWT', alg: 'ed25519-nkey' })}.${encode(payload)}`
    return `${signed}.${sign(null, Buffer.from(signed), this.key).toString('base64url')}`
  }
}
