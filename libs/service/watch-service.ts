import { Gauge } from 'prom-client'
import type { ServiceName } from '#keys'
import { beforeScrape, readyWhile, registry } from '#telemetry'
import type { Runtime } from './runtime.js'

const connected = new Gauge({
  name: 'holdpoint_service_connected',
  help: 'One series for each service that this process runs: whether it is connected to NATS.',
  labelNames: ['service'],
  registers: [registry],
})

/** Reports a running service's connection, in the process's readiness and metrics. Gives the function that ends that. */
export function watchService(service: ServiceName, { bus, log }: Runtime): () => void {
  const ends = [
    readyWhile(() => bus.isConnected),
    beforeScrape(() => connected.set({ service }, Number(bus.isConnected))),
    bus.onReconnect(() => log.info({ event: 'reconnected' }, 'The connection to NATS was lost, and is back')),
    () => connected.remove({ service }),
  ]
  return () => ends.forEach((end) => end())
}
