import { Injectable } from '@nestjs/common'
import type { FastifyInstance } from 'fastify'
import { HoldpointError } from '#protocol'
import { bulkPage, resultsPage } from '../pages/bulk.js'
import { Sessions } from '../signing-in/sessions.js'
import { asRefusal, fieldsFrom, show } from '../web.js'
import { Desk } from './desk.js'
import { ballotFrom, shownApproval } from './forms.js'
import { Overview } from './overview.js'

/** One page of the list. */
const MOST_AT_ONCE = 50

/** Many decisions at once: first every argument of each is shown, and then each is a vote of its own. */
@Injectable()
export class BulkRoutes {
  constructor(
    private readonly sessions: Sessions,
    private readonly desk: Desk,
    private readonly overview: Overview,
  ) {}

  addTo(app: FastifyInstance): void {
    app.get('/bulk', async (request, reply) => {
      const visitor = await this.sessions.visitor(request)
      const chosen = [...new Set(chosenIn(fieldsFrom(request)))]
      const cases = await Promise.all(chosen.map((actionId) => this.desk.open(visitor, actionId).catch(asRefusal)))
      return show(reply, bulkPage(await this.overview.frame(visitor), cases))
    })

    app.post('/bulk', async (request, reply) => {
      const visitor = await this.sessions.visitor(request)
      const fields = fieldsFrom(request)
      const ballot = ballotFrom(fields)
      const shown = fields.getAll('approvalId')
      const votes = chosenIn(fields).map((actionId, index) => ({ actionId, approvalId: shownApproval(shown[index]) }))
      const results = await Promise.all(
        votes.map(async ({ actionId, approvalId }) => ({
          actionId,
          result: await this.desk.vote(visitor, actionId, { ...ballot, approvalId }).catch(asRefusal),
        })),
      )
      return show(reply, resultsPage(await this.overview.frame(visitor), results))
    })
  }
}

function chosenIn(fields: URLSearchParams): string[] {
  const chosen = fields.getAll('id')
  if (chosen.length > 0 && chosen.length <= MOST_AT_ONCE) return chosen
  throw new HoldpointError('invalid_request', `Select from 1 to ${MOST_AT_ONCE} actions`)
}
