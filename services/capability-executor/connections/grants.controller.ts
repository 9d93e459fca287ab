import { Controller } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import { Config } from '#config'
import { errorWithIssues, tenantFor, type GrantOwner, type Principal } from '#protocol'
import { Runtime, type PublicCall } from '#service'
import { answerEach } from '#transport'
import { GrantStore } from './grant-store.js'
import { needsGrant } from './token-calls.js'

@Controller()
export class GrantsController {
  constructor(
    private readonly runtime: Runtime,
    private readonly config: Config,
    private readonly store: GrantStore,
  ) {}

  @EventPattern('putGrant')
  put(calls: PublicCall<'putGrant'>[]): void {
    answerEach(calls, async ({ sender, data }) => {
      const owner = ownerOf(sender, data)
      const settings = this.config.connection(owner.connection)
      if (typeof settings !== 'object' || !needsGrant(settings)) {
        const message = settings ? 'does not use stored grants' : 'is not configured'
        throw errorWithIssues('invalid_request', 'The request is invalid', [{ path: 'connection', message }])
      }
      await this.store.put(this.store.keyOf(owner), settings, data.refreshToken)
      this.runtime.log.info({ ...owner, by: sender.name, tokenId: sender.tokenId }, 'A grant was put in')
      return owner
    })
  }

  /** The connection need not be configured, so that grants can be cleared after it has gone. */
  @EventPattern('removeGrant')
  remove(calls: PublicCall<'removeGrant'>[]): void {
    answerEach(calls, async ({ sender, data }) => {
      const owner = ownerOf(sender, data)
      const removed = await this.store.remove(this.store.keyOf(owner))
      if (removed) this.runtime.log.info({ ...owner, by: sender.name, tokenId: sender.tokenId }, 'A grant was removed')
      return { ...owner, removed }
    })
  }
}

function ownerOf(sender: Principal, { connection, user, tenant }: GrantOwner): GrantOwner {
  return { connection, user, tenant: tenantFor(sender, tenant) }
}
