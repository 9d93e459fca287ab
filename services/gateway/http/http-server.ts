import type { AddressInfo } from 'node:net'
import { Injectable } from '@nestjs/common'
import { fastify, type FastifyError, type FastifyReply, type FastifyRequest } from 'fastify'
import {
  CALLS_PATH,
  cannotListen,
  HoldpointError,
  limits,
  operationNames,
  operations,
  type OperationName,
} from '#protocol'
import { Database } from '#read-model'
import { LedgerClient, Runtime } from '#service'
import { toWireError, unpack } from '#transport'
import { Inbox } from '../inbox/inbox.js'
import { AnswerLines } from './answer-lines.js'
import { asyncApiDocument } from './asyncapi.js'
import { Callers } from './callers.js'
import { drain } from './draining.js'
import { Entrance } from './entrance.js'
import { Metrics } from './metrics.js'
import { openApiDocument } from './openapi.js'
import { refuseConnection, sendProblem } from './problems.js'
import { readCall } from './read-request.js'
import { statusOfAnswer } from './statuses.js'

const READY_TIMEOUT_MS = 2000

/** The HTTP API. Each route only authenticates, and passes the request on as a call. */
@Injectable()
export class HttpServer {
  private readonly server = fastify({
    bodyLimit: limits.requestBytes,
    requestTimeout: 60_000,
    forceCloseConnections: 'idle',
    return503OnClosing: false,
    routerOptions: { maxParamLength: limits.labelLength },
    frameworkErrors: (error, _request, reply) => sendProblem(reply, error, this.runtime.log),
    clientErrorHandler: refuseConnection,
  })
  private readonly metrics = new Metrics()

  constructor(
    private readonly runtime: Runtime,
    private readonly entrance: Entrance,
    private readonly database: Database,
    private readonly ledger: LedgerClient,
    private readonly callers: Callers,
    inbox: Inbox,
  ) {
    const { server } = this
    server.decorateRequest('claims')
    // A token is the only credential, so the content type protects nothing, and `curl -d` may leave it out.
    server.removeAllContentTypeParsers()
    server.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body))
    server.setErrorHandler((error: FastifyError, _request, reply) => sendProblem(reply, error, runtime.log))
    server.setNotFoundHandler((_request, reply) =>
      sendProblem(reply, new HoldpointError('not_found', 'There is no such route; see /openapi.json'), runtime.log),
    )
    server.addHook('onResponse', (request, reply, done) => (this.metrics.observe(request, reply), done()))

    for (const name of operationNames) {
      const { method, path } = operations[name]
      const onRequest = entrance.hookFor(name)
      server.route({ method, url: path, onRequest, handler: (request, reply) => this.forward(name, request, reply) })
      server.post(`${CALLS_PATH}/${name}`, { onRequest }, (request, reply) => this.forwardPack(name, request, reply))
    }
    inbox.mount(server)
    server.get('/openapi.json', () => openApiDocument())
    server.get('/asyncapi.json', () => asyncApiDocument())
    server.get('/healthz', () => ({ status: 'ok' }))
    server.get('/readyz', () => this.readiness())
    server.get('/metrics', async (request, reply) => {
      this.runtime.admit('anchor', this.entrance.identify(request), {})
      return reply.type(this.metrics.contentType).send(await this.metrics.render())
    })
  }

  async listen(host: string, port: number): Promise<number> {
    await this.server.listen({ host, port }).catch(cannotListen(host, port, '--port'))
    return (this.server.server.address() as AddressInfo).port
  }

  async stop(): Promise<void> {
    this.callers.waits.end()
    await drain(this.server)
    this.callers.close()
  }

  private async forward(operation: OperationName, request: FastifyRequest, reply: FastifyReply): Promise<unknown> {
    const claims = this.entrance.senderOf(request, operation)
    const call = readCall(operation, request)
    const answer = await this.metrics.trace(request, call.data, this.callers.call(claims, operation, call))
    void reply.code(statusOfAnswer(operation, answer)).header('cache-control', 'no-store')
    return answer
  }

  private async forwardPack(operation: OperationName, request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const claims = this.entrance.senderOf(request, operation)
    const { calls, faults } = unpack((request.body as Buffer | undefined) ?? Buffer.alloc(0))
    const answers = new AnswerLines(reply.hijack().raw)
    const refuse = (id: string | null, error: unknown): void =>
      answers.write({ id, error: toWireError(error, this.runtime.log) })
    for (const { id, error } of faults) refuse(id, error)
    await Promise.all(
      calls.map((call) =>
        this.callers.call(claims, operation, call).then(
          (data) => answers.write({ id: call.id, data }),
          (error: unknown) => refuse(call.id, error),
        ),
      ),
    )
    answers.end()
  }

  /** Ready means that NATS, PostgreSQL and the ledger of every stream all answer. */
  private async readiness(): Promise<{ status: 'ready' }> {
    const deadline = performance.now() + READY_TIMEOUT_MS
    const [streams] = await Promise.all([this.ledger.syncAll(deadline), this.database.query('SELECT 1')])
    if (streams.length === 0) throw new HoldpointError('unavailable', 'No ledger has started yet')
    return { status: 'ready' }
  }
}
