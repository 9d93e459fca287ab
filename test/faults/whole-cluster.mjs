import { until } from './until.mjs'

const JOIN_MS = 5000

/**
 * Of new nodes that start together, nats-server now and then leaves one out of the cluster for good. This does what
 * docs/servers.md tells an operator to. Each node is `{ name, monitor, restart }`, with the `host:port` of its monitor.
 */
export async function makeWhole(nodes) {
  const groupOn = async ({ monitor }) => (await (await fetch(`http://${monitor}/jsz`)).json()).meta_cluster
  const leftOut = async () => {
    const groups = await Promise.all(nodes.map(groupOn))
    const { leader, replicas } = groups.find((group) => group.replicas)
    return nodes.filter(({ name }) => name !== leader && !replicas.some((replica) => replica.name === name))
  }
  const isWhole = async () => (await leftOut()).length === 0
  for (let tries = 0; tries < 10; tries++) {
    await until('the cluster has a leader', leftOut)
    if (await until('every node has joined', isWhole, JOIN_MS).catch(() => false)) return
    for (const node of await until('the cluster has a leader', leftOut)) await node.restart()
  }
  throw new Error('A node does not join the cluster')
}
