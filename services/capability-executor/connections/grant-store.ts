import { Injectable } from '@nestjs/common'
import type { OAuthSettings } from '#config'
import { KeyValue } from '#nats'
import { HoldpointError, type GrantOwner } from '#protocol'
import { Presenter, Runtime } from '#service'
import { grantBucket } from '#topology'
import type { AccessToken } from './access-token.js'

const FORMAT = 1

export interface Grant {
  /** Stands for the token that was put in, and outlasts its rotations. */
  id: string
  /** The token is never sent to another. */
  issuer: string
  refreshToken: string
  /** By a name for their scopes and the connection's settings. */
  accessTokens: Record<string, AccessToken>
  /** Until then some replica may be spending the refresh token, even one that has lost its claim. */
  spendingUntil?: number
}

/** Users' grants, sealed, under keys that reveal nothing. Every write is a compare-and-set. */
@Injectable()
export class GrantStore {
  private bucket?: KeyValue

  constructor(
    private readonly runtime: Runtime,
    private readonly presenter: Presenter,
  ) {}

  keyOf({ connection, tenant, user }: GrantOwner): string {
    return `grant-${this.presenter.vault.name('grant', connection, tenant ?? null, user)}`
  }

  async read(key: string): Promise<Grant | undefined> {
    const sealed = await (await this.open()).get(key)
    return sealed === undefined ? undefined : this.unseal(key, sealed)
  }

  /** Putting the same token again changes nothing: it may have been rotated since, and to reuse it would end the grant. */
  async put(key: string, { issuer }: OAuthSettings, refreshToken: string): Promise<void> {
    const id = this.presenter.vault.name('grant-token', key, issuer, refreshToken)
    await this.change(key, (old) => (old?.id === id ? undefined : { id, issuer, refreshToken, accessTokens: {} }))
  }

  /** Gives whether there was one. */
  async remove(key: string): Promise<boolean> {
    const bucket = await this.open()
    for (let wasThere = false; ; wasThere = true) {
      const entry = await bucket.entry(key)
      if (!entry) return wasThere
      await bucket.delete(key, entry.revision)
    }
  }

  /** Writes what `next` makes of the current grant, and gives that. If it makes nothing, nothing is written. */
  async change(key: string, next: (grant: Grant | undefined) => Grant | undefined): Promise<Grant | undefined> {
    const bucket = await this.open()
    for (;;) {
      const entry = await bucket.entry(key)
      const grant = next(entry && this.unseal(key, entry.value))
      if (!grant) return undefined
      const sealed = this.presenter.vault.seal(key, JSON.stringify({ format: FORMAT, grant }))
      if (await (entry ? bucket.update(key, sealed, entry.revision) : bucket.create(key, sealed))) return grant
    }
  }

  private unseal(key: string, sealed: string): Grant {
    const { format, grant } = JSON.parse(this.presenter.vault.open(key, sealed)) as { format: number; grant: Grant }
    if (format === FORMAT) return grant
    throw new HoldpointError('format_unsupported', `The grant has format ${format}; this release reads ${FORMAT}`)
  }

  private async open(): Promise<KeyValue> {
    return (this.bucket ??= await KeyValue.open(this.runtime.jetStream, grantBucket))
  }
}
