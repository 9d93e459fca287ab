import type { AuthTestResponse, UsersInfoResponse, WebClient } from '@slack/web-api'
import type { Contact } from '#rules'
import { Obstacle } from './api.js'

type User = NonNullable<UsersInfoResponse['user']>

interface Posted {
  ts?: string
  bot_id?: string
  metadata?: { event_payload?: { key?: string } }
}

/** Who and what is in the Slack workspace that the app is installed in. */
export class Workspace {
  private identity?: AuthTestResponse

  constructor(readonly client: WebClient) {}

  async self(): Promise<AuthTestResponse> {
    return (this.identity ??= await this.client.auth.test())
  }

  async user(id: string): Promise<User> {
    return (await this.client.users.info({ user: id })).user!
  }

  /** Seeing a card is no authority: guests, and other organisations in a shared channel, see it too. */
  async whyNotMember(user: User): Promise<string | undefined> {
    const { team_id: team, enterprise_id: enterprise } = await this.self()
    const isOurs = user.team_id === team || (Boolean(enterprise) && user.enterprise_user?.enterprise_id === enterprise)
    if (user.is_stranger || !isOurs) return 'People from outside this workspace cannot decide'
    if (user.deleted) return 'A deactivated account cannot decide'
    if (user.is_bot || user.is_app_user) return 'A bot cannot decide'
    return user.is_restricted || user.is_ultra_restricted ? 'Guests cannot decide' : undefined
  }

  /** The id of the direct conversation with someone. Nobody who could not decide is shown the arguments. */
  async directTo({ slack, email }: Contact): Promise<string> {
    if (!slack && !email) throw new Obstacle('no_address')
    const user = slack ? await this.user(slack) : (await this.client.users.lookupByEmail({ email: email! })).user!
    if (await this.whyNotMember(user)) throw new Obstacle('not_a_member')
    return (await this.client.conversations.open({ users: user.id! })).channel!.id!
  }

  /** The id of a channel that the app has been invited to, given its `#name` or id. */
  async joined(address: string): Promise<string> {
    let cursor: string | undefined
    do {
      const { channels = [], response_metadata: page } = await this.client.users.conversations({
        types: 'public_channel,private_channel',
        exclude_archived: true,
        limit: 999,
        cursor,
      })
      const found = channels.find(({ id, name }) => id === address || `#${name}` === address.toLowerCase())
      if (found) return found.id!
      cursor = page?.next_cursor
    } while (cursor)
    throw new Obstacle('not_in_channel')
  }

  /** The `ts` of the message that this app posted with this key, if there is one. Anyone can copy metadata. */
  async findMessage(key: string, channel: string, sinceMs: number, thread?: string): Promise<string | undefined> {
    const { bot_id: bot } = await this.self()
    const { conversations } = this.client
    let cursor: string | undefined
    do {
      const query = { channel, oldest: (sinceMs / 1000).toFixed(6), include_all_metadata: true, limit: 200, cursor }
      const page = await (thread ? conversations.replies({ ...query, ts: thread }) : conversations.history(query))
      const messages: Posted[] = page.messages ?? []
      const found = messages.find((each) => each.bot_id === bot && each.metadata?.event_payload?.key === key)
      if (found) return found.ts
      cursor = page.response_metadata?.next_cursor
    } while (cursor)
    return undefined
  }
}
