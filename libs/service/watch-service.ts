import { Gauge } from 'prom-client'
import type { ServiceName } from '#keys'
import { beforeScrape, readyWhile, registry, tracerOf } from '#telemetry'
import type { Runtime } from './runtime.js'
import { traceCalls } from './trace-calls.js'

const connected = new Gauge({
  name: 'holdpoint_service_connected',
  help: 'One series for each service that this process runs: whether it is connected to NATS.',
  labelNames: ['service'],
  registers: [registry],
})

/** Puts a running service in the process's readiness, metrics and traces. Gives the function to call when it stops. */
export function watchService(service: ServiceName, { bus, log, transport }: Runtime): () => void {
  const tracer = tracerOf(service)
  if (tracer) traceCalls(tracer, transport)
  const ends = [
    readyWhile(() => bus.isConnected),
    beforeScrape(() => connected.set({ service }, Number(bus.isConnected))),
    bus.onReconnect(() => log.info({ event: 'reconnected' }, 'The connection to NATS was lost, and is back')),
    () => connected.remove({ service }),
  ]
  return () => ends.forEach((end) => end())
}
