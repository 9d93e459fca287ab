import { createPrivateKey, sign, type KeyObject } from 'node:crypto'
import { Codec } from 'nkeys.js/lib/codec.js'
import { Prefix } from 'nkeys.js'
import { messageOf } from '#protocol'
import type { Bus, Message } from './bus.js'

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

type Admit = (login: Login) => Promise<Admission>

interface LoginRequest {
  serverId: string
  /** The key that the server made for this one connection. */
  user: string
  login: Login
}

interface RequestClaims {
  nats: { server_id: { id: string }; user_nkey: string; connect_opts: { user?: string; pass?: string } }
}

function readRequest(jwt: Uint8Array): LoginRequest | undefined {
  try {
    const claims = Buffer.from(Buffer.from(jwt).toString().split('.')[1]!, 'base64url').toString()
    const { server_id: server, user_nkey: user, connect_opts: given } = (JSON.parse(claims) as RequestClaims).nats
    return { serverId: server.id, user, login: { user: given.user, password: given.pass } }
  } catch {
    return undefined
  }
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
  serve(bus: Bus, admit: Admit): void {
    const receive = (message: Message): void => {
      const request = readRequest(message.data)
      // One that cannot be read cannot be answered either, and the server refuses a login that gets no answer.
      if (request) void this.answer(request, admit).then((answer) => message.respond(answer))
    }
    bus.subscribe('$SYS.REQ.USER.AUTH', receive, 'logins')
  }

  private async answer({ serverId, user, login }: LoginRequest, admit: Admit): Promise<string> {
    let verdict: { jwt: string } | { error: string }
    try {
      const { account, name, publish, subscribe } = await admit(login)
      const rights = { pub: { allow: publish }, sub: { allow: subscribe }, subs: -1, data: -1, payload: -1 }
      verdict = { jwt: this.sign({ sub: user, aud: account, name }, { type: 'user', ...rights }) }
    } catch (error) {
      verdict = { error: messageOf(error) }
    }
    return this.sign({ sub: user, aud: serverId }, { type: 'authorization_response', ...verdict })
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
