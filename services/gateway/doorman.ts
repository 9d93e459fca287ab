import { Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common'
import { Tokens } from '#keys'
import { LoginIssuer, type Bus } from '#nats'
import { HoldpointError, type TokenClaims } from '#protocol'
import { Runtime } from '#service'
import { admissionFor, LOGIN_USER } from '#topology'
import { Register } from './tokens/register.js'

/** Checks tokens: the bearer of an HTTP request, and the password of each login to NATS. */
@Injectable()
export class Doorman implements OnModuleInit, OnApplicationShutdown {
  private readonly tokens: Tokens
  private logins?: Bus

  constructor(
    private readonly runtime: Runtime,
    private readonly register: Register,
  ) {
    this.tokens = new Tokens(runtime.keys.read('tokens.key'))
  }

  async onModuleInit(): Promise<void> {
    const { keys, environment, revocations } = this.runtime
    const issuer = new LoginIssuer(keys.read('login.pem'))
    this.logins = await Runtime.login(environment, LOGIN_USER, keys.read('nats-login.key'))
    issuer.serve(this.logins, async ({ user, password = '' }) => {
      // On an agent's plain subjects, no service will check the token again.
      if (!revocations.isCurrent) await revocations.refresh()
      const claims = this.identify(password)
      if (claims.name !== user)
        throw new HoldpointError('unauthenticated', 'The user is not the one that the token names')
      revocations.assertGood(claims)
      return admissionFor(claims)
    })
  }

  async onApplicationShutdown(): Promise<void> {
    await this.logins?.close()
  }

  identify(token: string): TokenClaims {
    const claims = this.tokens.verify(token)
    this.runtime.config.assertListed(claims)
    this.runtime.revocations.refuseKnown(claims.tokenId)
    this.register.noteUse(claims)
    return claims
  }
}
