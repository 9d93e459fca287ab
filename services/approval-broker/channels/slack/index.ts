import type { Channel, ChannelContext } from '../channel.js'
import { clientFor } from './api.js'
import { hearClicks } from './clicks.js'
import { createListener } from './listener.js'
import { Pacer } from './pacer.js'
import { Poster, type Memo } from './poster.js'
import { Teller, type Answer } from './teller.js'
import { Workspace } from './workspace.js'

export { diagnose } from './diagnose.js'

export function createChannel(context: ChannelContext): Channel<Memo, Answer> {
  const settings = context.config.settings.channels.slack!
  const workspace = new Workspace(clientFor(settings))
  const pacer = new Pacer(settings.messagesPerSecond)
  const poster = new Poster(workspace, pacer)
  const teller = new Teller(context, workspace, pacer)
  const listener = createListener(settings, context.log)
  // The form for a denial must open within three seconds, so it does not queue behind cards in the other client.
  hearClicks(listener.app, clientFor(settings), (click) => context.store(click))
  return {
    deliver: (turn) => poster.deliver(turn),
    settle: (answer) => teller.settle(answer),
    start: () => listener.start(),
    stop: () => listener.stop(),
  }
}
