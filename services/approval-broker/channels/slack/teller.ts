import { HoldpointError, isTransient } from '#protocol'
import type { ChannelContext } from '../channel.js'
import { causeOf, isOutage } from './api.js'
import type { Click } from './clicks.js'
import { Slot, type Pacer } from './pacer.js'
import { fit, section, tidy } from './text.js'
import type { Workspace } from './workspace.js'

const NOTICE_LIFE_MS = 600_000

/** What one person is told about their click. */
interface Notice {
  channel: string
  user: string
  words: string
  until: number
}

export type Answer = Click | Notice

/** Turns stored clicks into votes, and tells people what the card will not. */
export class Teller {
  constructor(
    private readonly context: ChannelContext,
    private readonly workspace: Workspace,
    private readonly pacer: Pacer,
  ) {}

  async settle(answer: Answer): Promise<void> {
    try {
      if ('words' in answer) return await this.tell(answer)
      const words = await this.count(answer)
      if (!words) return
      const notice = { channel: answer.channel, user: answer.user, words, until: Date.now() + NOTICE_LIFE_MS }
      // The notice waits by itself. If the click came again, a vote that was refused might count after all.
      await this.tell(notice).catch(() => this.context.store(notice))
    } catch (error) {
      const cause = error instanceof Slot ? 'rate_limited' : causeOf(error)
      throw cause ? new HoldpointError('unavailable', `Slack cannot be asked (${cause})`) : error
    }
  }

  private async count({ user, channel: _channel, ...vote }: Click): Promise<string | undefined> {
    try {
      const identity = await this.pacer.unlessClosed('voters', () => this.identify(user))
      const { status, approval } = await this.context.cast({ ...vote, identity })
      if (status !== 'pending_approval') return undefined
      return `Your approval is counted: ${approval!.votes.length} of ${approval!.quorum}.`
    } catch (error) {
      if (!(error instanceof HoldpointError) || isTransient(error)) throw error
      this.context.log.info({ actionId: vote.actionId, user, code: error.code }, 'A vote from Slack was refused')
      return `Your vote was not counted. ${error.message}.`
    }
  }

  /** Asked afresh for every vote, so that deactivating someone takes effect at once. */
  private async identify(slack: string): Promise<{ slack: string; email?: string }> {
    const user = await this.workspace.user(slack).catch((error: unknown) => {
      const isUnknown = ['user_not_found', 'user_not_visible'].includes(causeOf(error) ?? '')
      throw isUnknown ? new HoldpointError('forbidden', 'You are not a member of this workspace') : error
    })
    const objection = await this.workspace.whyNotMember(user)
    if (objection) throw new HoldpointError('forbidden', objection)
    return { slack, email: user.is_email_confirmed === false ? undefined : user.profile?.email }
  }

  /** Throws only while another try is worth making. */
  private async tell({ channel, user, words, until }: Notice): Promise<void> {
    const message = { channel, user, text: 'About your vote', blocks: [section(fit(tidy(words), 3000))] }
    try {
      await this.pacer.unlessClosed('notices', () => this.workspace.client.chat.postEphemeral(message))
    } catch (error) {
      const cause = causeOf(error)
      if (isOutage(cause) && Date.now() < until) throw error
      this.context.log.warn({ user, cause }, 'Someone could not be told in Slack what became of their vote')
    }
  }
}
