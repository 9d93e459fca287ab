import type { Bus } from './bus.js'
import { attempt } from './failures.js'

export interface StreamHealth {
  name: string
  isClustered: boolean
  replicas: number
  /** How many of the replicas have all that the leader has. */
  current: number
}

/** Every stream and bucket in the connection's account. */
export function describeStreams({ connection }: Bus): Promise<StreamHealth[]> {
  return attempt('describe the streams', async () => {
    const { streams } = await connection.jetstreamManager({ checkAPI: false })
    const isClustered = Boolean(connection.info!.cluster)
    const found: StreamHealth[] = []
    for await (const name of streams.names()) {
      const { config, cluster } = await streams.info(name)
      const followers = cluster?.replicas?.filter(({ current, offline }) => current && !offline) ?? []
      const current = isClustered && !cluster?.leader ? 0 : 1 + followers.length
      found.push({ name, isClustered, replicas: config.num_replicas, current })
    }
    return found
  })
}
