import 'reflect-metadata'
import { Module, type INestMicroservice, type Provider, type Type } from '@nestjs/common'
import { NestFactory } from '@nestjs/core'
import type { MicroserviceOptions } from '@nestjs/microservices'
import { Config } from '#config'
import type { ServiceName } from '#keys'
import { assertNotRestoring } from './recovery/backup-hold.js'
import { Runtime, type Environment } from './runtime.js'
import { watchService } from './watch-service.js'

export interface Service {
  app: INestMicroservice
  stop(): Promise<void>
}

@Module({})
class ServiceModule {}

/** Starts a NestJS microservice on the JetStream transport. `Runtime` and `Config` can be injected anywhere in it. */
export async function startService(
  name: ServiceName,
  environment: Environment,
  { controllers, providers }: { controllers: Type[]; providers: Provider[] },
): Promise<Service> {
  const runtime = await Runtime.connect(name, environment)
  const given = [
    { provide: Runtime, useValue: runtime },
    { provide: Config, useValue: runtime.config },
  ]
  const module = { module: ServiceModule, controllers, providers: [...given, ...providers] }
  try {
    // The ledger hears only from the other services, which have checked the token.
    if (name !== 'action-ledger') await runtime.revocations.start()
    await assertNotRestoring(runtime.jetStream)
    const options = { strategy: runtime.transport, logger: false as const, abortOnError: false }
    const app = await NestFactory.createMicroservice<MicroserviceOptions>(module, options)
    await app.listen()
    const unwatch = watchService(name, runtime)
    return { app, stop: () => app.close().finally(() => (unwatch(), runtime.close())) }
  } catch (error) {
    await runtime.close()
    throw error
  }
}
