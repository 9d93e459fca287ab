import { Injectable } from '@nestjs/common'
import type { FastifyInstance } from 'fastify'
import { maySee, type ActionState } from '#lifecycle'
import { RunOutput, Runtime, usualDeadline } from '#service'
import { RunReader } from '../../runs/run-reader.js'
import { runPage } from '../pages/run.js'
import { Sessions } from '../signing-in/sessions.js'
import { show } from '../web.js'
import { viewerFor } from './desk.js'
import { Overview } from './overview.js'

const SHOWN_LENGTH = 32 * 1024

@Injectable()
export class RunRoutes {
  constructor(
    private readonly runtime: Runtime,
    private readonly sessions: Sessions,
    private readonly overview: Overview,
    private readonly runs: RunReader,
    private readonly output: RunOutput,
  ) {}

  addTo(app: FastifyInstance): void {
    app.get<{ Params: { runId: string } }>('/runs/:runId', async (request, reply) => {
      const visitor = await this.sessions.visitor(request)
      const isVisible = async (action: ActionState): Promise<boolean> =>
        maySee(
          viewerFor((await this.runtime.config.people.identify(visitor.identity, action.plan)) ?? visitor.person),
          action,
        )
      const run = await this.runs.find(request.params.runId, isVisible, usualDeadline())
      // Output is no commit, so only a run that is not printing can be called unchanged.
      if (run.status !== 'running' && (await this.overview.isUnchanged(request, reply))) return reply.code(304).send()
      const [frame, outputs] = await Promise.all([this.overview.frame(visitor), this.endsOfOutput(run.runId)])
      return show(reply, runPage(frame, run, outputs))
    })
  }

  /** By step. */
  private async endsOfOutput(runId: string): Promise<string[]> {
    const outputs: string[] = []
    for (let cursor: string | undefined, more = true; more;) {
      const page = await this.output.read(runId, cursor)
      for (const { step, text } of page.items) {
        const whole = (outputs[step] ?? '') + text
        const isLong = whole.length > SHOWN_LENGTH
        outputs[step] = isLong ? `[For what came before: holdpoint runs logs]\n${whole.slice(-SHOWN_LENGTH)}` : whole
      }
      ;({ cursor, more } = page)
    }
    return outputs
  }
}
