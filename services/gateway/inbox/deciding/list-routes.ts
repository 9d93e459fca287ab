import { Injectable } from '@nestjs/common'
import type { FastifyInstance } from 'fastify'
import { label, requestSchemas, validate } from '#schemas'
import { usualDeadline } from '#service'
import { ActionReader } from '../../reading/action-reader.js'
import { lists, type ListName } from '../pages/layout.js'
import { filterNames, listPage, type Filters } from '../pages/list.js'
import { trendsPage } from '../pages/trends.js'
import { Sessions } from '../signing-in/sessions.js'
import { fieldsFrom, show } from '../web.js'
import { viewerFor } from './desk.js'
import { Overview } from './overview.js'

const selections = {
  awaiting: { awaiting: true },
  history: { awaiting: false },
  standing: { standing: true },
  unknown: { status: 'unknown' },
} as const

@Injectable()
export class ListRoutes {
  constructor(
    private readonly sessions: Sessions,
    private readonly reader: ActionReader,
    private readonly overview: Overview,
  ) {}

  addTo(app: FastifyInstance): void {
    for (const list of Object.keys(lists) as ListName[]) {
      app.get(lists[list].path || '/', async (request, reply) => {
        const visitor = await this.sessions.visitor(request)
        if (await this.overview.isUnchanged(request, reply)) return reply.code(304).send()
        const fields = fieldsFrom(request)
        const given = (name: string): string | undefined => fields.get(name)?.trim() || undefined
        const filters: Filters = Object.fromEntries(filterNames.map((name) => [name, given(name)]))
        const { search, ...exact } = filters
        const query = {
          ...validate(requestSchemas.list, { ...exact, cursor: given('cursor') }),
          search: validate(label.max(200).optional(), search, 'The search is invalid'),
          ...selections[list],
        }
        const page = await this.reader.page(viewerFor(visitor.person), query, usualDeadline())
        return show(reply, listPage(await this.overview.frame(visitor), list, filters, page, query.cursor))
      })
    }
    app.get('/trends', async (request, reply) => {
      const visitor = await this.sessions.visitor(request)
      const span = fieldsFrom(request).get('span') === 'month' ? 'month' : 'day'
      const periods = await this.overview.trends(visitor.person, span)
      return show(reply, trendsPage(await this.overview.frame(visitor), span, periods))
    })
  }
}
