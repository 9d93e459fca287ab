import { HoldpointError } from '#protocol'
import { assertNotRestoring, Losses } from '#service'
import type { Context } from '../context.js'
import { durableStreams, withServers } from './servers.js'

export function acceptLoss(context: Context): Promise<void> {
  return withServers(context, { mayBeNew: false }, async ({ jetStream }) => {
    await assertNotRestoring(jetStream)
    await (await Losses.open(jetStream)).record({ isAccepted: true })
  })
}

export function trustKeys(context: Context): Promise<void> {
  return withServers(context, { mayBeNew: false }, async ({ jetStream, snapshots }) => {
    const losses = await Losses.open(jetStream)
    const loss = await losses.latest()
    if (!loss) return
    // Any event that was waiting at the backup may have run since, whatever the agents retry.
    const waiting = (await durableStreams(snapshots)).find(
      ({ name, messages, firstAt }) => name.startsWith('HP_EVENTS_') && messages > 0 && firstAt.getTime() < loss.epoch,
    )
    if (!waiting) return losses.endDoubt(loss)
    const message = `${waiting.name} still holds events from before the loss. Let the gate take them first.`
    throw new HoldpointError('unavailable', message)
  })
}
