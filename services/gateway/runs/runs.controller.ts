import { Controller } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import { RunOutput, Runtime, type PublicCall } from '#service'
import { answerEach } from '#transport'
import { RunReader } from './run-reader.js'

@Controller()
export class RunsController {
  constructor(
    private readonly runtime: Runtime,
    private readonly runs: RunReader,
    private readonly output: RunOutput,
  ) {}

  @EventPattern('getRun')
  get(calls: PublicCall<'getRun'>[]): void {
    answerEach(calls, ({ sender, data, deadline }) =>
      this.runs.get(this.runtime.viewerOf(sender), data.runId, deadline),
    )
  }

  @EventPattern('listRuns')
  list(calls: PublicCall<'listRuns'>[]): void {
    answerEach(calls, ({ sender, data, deadline }) => this.runs.list(this.runtime.viewerOf(sender), data, deadline))
  }

  @EventPattern('runOutput')
  read(calls: PublicCall<'runOutput'>[]): void {
    answerEach(calls, async ({ sender, data: { runId, cursor }, deadline }) => {
      await this.runs.get(this.runtime.viewerOf(sender), runId, deadline)
      return this.output.read(runId, cursor)
    })
  }
}
