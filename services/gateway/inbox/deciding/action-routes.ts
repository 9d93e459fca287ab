import { Injectable } from '@nestjs/common'
import type { FastifyInstance, FastifyRequest } from 'fastify'
import { normaliseInput, valueOf } from '#config'
import { HoldpointError, limits, type Action, type Json } from '#protocol'
import { Runtime } from '#service'
import { LogPages } from '../../reading/log-pages.js'
import { actionPage, type Attempt } from '../pages/action.js'
import { editPage } from '../pages/edit.js'
import type { Html } from '../pages/html.js'
import { Sessions, type Visitor } from '../signing-in/sessions.js'
import { actionPath, asRefusal, fieldsFrom, show } from '../web.js'
import { Desk } from './desk.js'
import { inputFrom, textFrom, voteFrom } from './forms.js'
import { Overview } from './overview.js'

/** A form indents and percent-encodes an input, and so makes it several times larger. */
const withInput = { bodyLimit: 4 * limits.requestBytes }

@Injectable()
export class ActionRoutes {
  constructor(
    private readonly runtime: Runtime,
    private readonly sessions: Sessions,
    private readonly desk: Desk,
    private readonly overview: Overview,
    private readonly log: LogPages,
  ) {}

  addTo(app: FastifyInstance): void {
    app.get('/actions/:actionId', async (request, reply) => {
      const { visitor, actionId, fields } = await this.read(request)
      if (await this.overview.isUnchanged(request, reply)) return reply.code(304).send()
      return show(reply, await this.page(visitor, actionId, { shown: fields.get('shown') ?? undefined }))
    })

    app.post('/actions/:actionId/decision', withInput, async (request, reply) => {
      const { visitor, actionId, fields } = await this.read(request)
      try {
        await this.desk.vote(visitor, actionId, voteFrom(fields))
        return reply.redirect(actionPath(actionId), 303)
      } catch (error) {
        const refusal = asRefusal(error)
        const page = fields.has('input')
          ? await this.editor(visitor, actionId, fields, refusal)
          : await this.page(visitor, actionId, { refusal, reason: textFrom(fields, 'reason') })
        return show(reply, page, refusal)
      }
    })

    app.route({
      method: ['GET', 'POST'],
      url: '/actions/:actionId/edit',
      ...withInput,
      handler: async (request, reply) => {
        const { visitor, actionId, fields } = await this.read(request)
        // A link must not be able to put words into someone's edit.
        const draft = request.method === 'POST' ? fields : new URLSearchParams()
        return show(reply, await this.editor(visitor, actionId, draft))
      },
    })

    app.post('/actions/:actionId/revocation', async (request, reply) => {
      const { visitor, actionId } = await this.read(request)
      await this.desk.revoke(visitor, actionId)
      return reply.redirect(actionPath(actionId), 303)
    })
  }

  private async read(
    request: FastifyRequest,
  ): Promise<{ visitor: Visitor; actionId: string; fields: URLSearchParams }> {
    const { actionId } = request.params as { actionId: string }
    return { visitor: await this.sessions.visitor(request), actionId, fields: fieldsFrom(request) }
  }

  private async page(visitor: Visitor, actionId: string, attempt: Attempt): Promise<Html> {
    const found = await this.desk.open(visitor, actionId)
    const [frame, proof] = await Promise.all([
      this.overview.frame(visitor, actionId),
      this.log.prove(actionId, found.commits),
    ])
    return actionPage(frame, found, proof, attempt)
  }

  private async editor(
    visitor: Visitor,
    actionId: string,
    fields: URLSearchParams,
    refusal?: HoldpointError,
  ): Promise<Html> {
    const { action } = await this.desk.open(visitor, actionId)
    const text = textFrom(fields, 'input')
    if (action.input === undefined && text === undefined)
      throw new HoldpointError('input_unavailable', 'The gate holds no copy of this input, so it cannot be edited')
    const draft = { text: text ?? JSON.stringify(action.input, null, 2), refusal, after: undefined as Json | undefined }
    try {
      if (fields.has('input') && !refusal) draft.after = await this.preview(action, fields)
    } catch (error) {
      draft.refusal = asRefusal(error)
    }
    return editPage(await this.overview.frame(visitor), action, draft)
  }

  /** The schema's output is what would run, so that is what the diff shows. Policy judges it when the vote is cast. */
  private async preview({ tool, approvalId, status }: Action, fields: URLSearchParams): Promise<Json> {
    if (status !== 'pending_approval')
      throw new HoldpointError('already_decided', 'The action no longer waits for approval')
    if (fields.get('approvalId') !== approvalId)
      throw new HoldpointError(
        'approval_stale',
        'Someone else has edited the input. Review your changes against theirs.',
      )
    return valueOf(await normaliseInput(this.runtime.config, tool, inputFrom(fields)))
  }
}
