import { Injectable, type OnApplicationBootstrap, type OnApplicationShutdown } from '@nestjs/common'
import { closeConnections, type Bus } from '#nats'
import { messageOf } from '#protocol'
import { Runtime } from '#service'
import { CLIENTS, systemLogin, tokenIdOfUser } from '#topology'

const SWEEP_MS = 10_000

/** Closes the NATS connections of revoked tokens. */
@Injectable()
export class Bouncer implements OnApplicationBootstrap, OnApplicationShutdown {
  private system?: Bus
  private timer?: NodeJS.Timeout

  constructor(private readonly runtime: Runtime) {}

  /** After the doorman's start: a server that lacks this user asks the doorman about it, and so refuses it at once. */
  async onApplicationBootstrap(): Promise<void> {
    const { environment, keys, revocations, log } = this.runtime
    const { user, password } = systemLogin(keys, 'gateway')
    this.system = await Runtime.login(environment, user, password)
    const sweep = (): void => {
      if (revocations.isEmpty) return
      this.sweep().catch((error: unknown) => log.warn(`Revoked tokens may still be connected. ${messageOf(error)}`))
    }
    // A server may have been out of reach when a token was revoked, or the gateway that revoked it may have died.
    this.timer = setInterval(sweep, SWEEP_MS).unref()
    sweep()
  }

  async onApplicationShutdown(): Promise<void> {
    clearInterval(this.timer)
    await this.system?.close()
  }

  sweep(): Promise<void> {
    return closeConnections(this.system!, CLIENTS, (user) => this.runtime.revocations.has(tokenIdOfUser(user)))
  }
}
