import { Injectable } from '@nestjs/common'
import { Config } from '#config'
import { HoldpointError } from '#protocol'
import type { CredentialRequest } from '#rules'

/** Gets a token for one execution. */
@Injectable()
export class Connections {
  constructor(private readonly config: Config) {}

  /** The message of a `HoldpointError` from here is recorded, encrypted, and shown to the agent. */
  async tokenFor(request: CredentialRequest): Promise<string> {
    const token: unknown = await this.config.connection(request.connection)!(request)
    if (typeof token === 'string' && token !== '') return token
    throw new HoldpointError('credential_failed', 'gave no token')
  }
}
