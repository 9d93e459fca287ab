import { setTimeout as sleep } from 'node:timers/promises'
import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common'
import { HOOK_CHANNEL } from '#config'
import { CALLBACK_LANE } from '#lifecycle'
import { HoldpointError, messageOf } from '#protocol'
import { Presenter, Runtime, usualDeadline } from '#service'
import { answerRoute } from '#topology'
import { BallotBox } from '../voting/ballot-box.js'
import { createCallback } from './callback.js'
import type { Channel, ChannelContext } from './channel.js'
import { createHook } from './hook.js'
import { loadChannels } from './modules.js'

export const ANSWERS = 'answers'

const LONGEST_PAUSE_MS = 60_000

/** The configured channels. Each starts, fails and queues its answers by itself, so none can hold up another. */
@Injectable()
export class Channels implements OnModuleInit, OnApplicationBootstrap, OnModuleDestroy {
  private readonly channels = new Map<string, Channel>()
  private readonly stopping = new AbortController()

  constructor(
    private readonly runtime: Runtime,
    private readonly ballotBox: BallotBox,
    private readonly presenter: Presenter,
  ) {}

  async onModuleInit(): Promise<void> {
    const { config, publicUrl } = this.runtime
    if (!publicUrl && Object.values(config.settings.channels).some(Boolean)) {
      throw new HoldpointError(
        'config_invalid',
        'Set publicUrl: a broker that runs by itself cannot know where to send people',
      )
    }
    for (const [name, module] of await loadChannels(config))
      this.channels.set(name, module.createChannel(this.contextFor(name)))
    this.channels.set(CALLBACK_LANE, createCallback(this.contextFor(CALLBACK_LANE)))
    if (config.settings.onApprovalRequest) this.channels.set(HOOK_CHANNEL, createHook(this.contextFor(HOOK_CHANNEL)))
  }

  async onApplicationBootstrap(): Promise<void> {
    for (const [name, channel] of this.channels) {
      if (channel.settle) await this.runtime.transport.attach(ANSWERS, answerRoute(name))
      void this.keepStarting(name, channel)
    }
  }

  async onModuleDestroy(): Promise<void> {
    this.stopping.abort()
    await Promise.allSettled([...this.channels.values()].map(async (channel) => channel.stop?.()))
  }

  get(name: string): Channel | undefined {
    return this.channels.get(name.startsWith(CALLBACK_LANE) ? CALLBACK_LANE : name)
  }

  private async keepStarting(name: string, channel: Channel): Promise<void> {
    const { signal } = this.stopping
    for (let pauseMs = 1000; !signal.aborted; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
      try {
        return await channel.start?.()
      } catch (error) {
        this.runtime.log.warn({ channel: name }, `The channel cannot hear answers yet: ${messageOf(error)}`)
        await sleep(pauseMs, undefined, { signal }).catch(() => undefined)
      }
    }
  }

  private contextFor(via: string): ChannelContext {
    const { config, log, jetStream } = this.runtime
    const { name, subjects } = answerRoute(via).stream
    return {
      config,
      log: log.child({ channel: via }),
      store: async (answer) =>
        void (await jetStream.append(subjects[0]!, this.presenter.vault.seal(name, JSON.stringify(answer)))),
      cast: async (vote) => this.presenter.action(await this.ballotBox.cast({ ...vote, via }, usualDeadline())),
    }
  }
}
