import { Controller } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import { HoldpointError, type AnswerOf, type TokenClaims } from '#protocol'
import { Runtime, type PublicCall } from '#service'
import { answerEach } from '#transport'
import { Bouncer } from './bouncer.js'
import { OpenActions } from './open-actions.js'
import { Register } from './register.js'

@Controller()
export class TokensController {
  constructor(
    private readonly runtime: Runtime,
    private readonly register: Register,
    private readonly bouncer: Bouncer,
    private readonly openActions: OpenActions,
  ) {}

  @EventPattern('listTokens')
  list(calls: PublicCall<'listTokens'>[]): void {
    answerEach(calls, ({ data }) => this.register.page(data.cursor))
  }

  @EventPattern('revokeToken')
  revoke(calls: PublicCall<'revokeToken'>[]): void {
    answerEach(calls, (call) => this.revokeOne(call))
  }

  /** Each step can be repeated, so a retry finishes what a gateway that died had begun. */
  private async revokeOne({ sender, data, deadline }: PublicCall<'revokeToken'>): Promise<AnswerOf<'revokeToken'>> {
    const { tokenId, force, cancelOpen, cursor } = data
    if (!force && !(await this.register.find(tokenId))) {
      const remedy = 'Check the id with `holdpoint token list`. If it is right, force the revocation (--force).'
      throw new HoldpointError('not_found', `Nothing was revoked: no token with the id ${tokenId} is known. ${remedy}`)
    }
    await this.register.revoke(tokenId, sender)
    await Promise.all([this.runtime.revocations.untilEverywhere(tokenId), this.bouncer.sweep()])
    // Until now another gateway could have let it in again.
    await this.bouncer.sweep()
    const token = (await this.register.find(tokenId))!
    if (!cancelOpen) return { token, cancelled: [], unattributed: [], nextCursor: null }
    return { token, ...(await this.openActions.cancel(token, sender as TokenClaims, cursor, deadline)) }
  }
}
