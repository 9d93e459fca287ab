import { z } from 'zod'
import { limits, MAX_PART_LENGTH, MAX_STEPS, runStatuses, stepStatuses, type Definition, type RunStep } from '#protocol'

type Text = z.ZodType<string, string>

const step = z.int().min(0).lt(MAX_STEPS)
const part = z.strictObject({ step, part: z.int().min(0), text: z.string().max(MAX_PART_LENGTH) })

/* eslint-disable @typescript-eslint/explicit-function-return-type -- the tables that take these hold them to the SDK's types */

export function runRequestSchemas(label: Text, text: Text, attemptId: Text) {
  const cursor = label.optional()
  return {
    progress: z.strictObject({
      actionId: label,
      attemptId,
      started: z.strictObject({ step, name: label }).optional(),
      output: part.optional(),
      ended: z
        .strictObject({
          step,
          status: z.enum(['succeeded', 'failed']),
          exitCode: z.int().optional(),
          reason: text.optional(),
        })
        .optional(),
    }),
    cancelRun: z.strictObject({ runId: label, reason: text.optional() }),
    getRun: z.strictObject({ runId: label }),
    listRuns: z.strictObject({
      agent: label.optional(),
      user: label.optional(),
      cursor,
      limit: z.int().min(1).max(limits.pageSize).optional(),
    }),
    runOutput: z.strictObject({ runId: label, cursor }),
  }
}

export function runAnswerSchemas(votes: z.ZodType<NonNullable<RunStep['votes']>>) {
  const [string, optional, time] = [z.string(), z.string().optional(), z.iso.datetime()]
  const summary = z.object({
    runId: string,
    name: string,
    status: z.enum(runStatuses),
    actionId: string,
    step: optional,
    agent: string,
    user: string,
    tenant: optional,
    createdAt: time,
    updatedAt: time,
    by: optional,
    code: optional,
    reason: optional,
  })
  const runStep = z.object({
    name: string,
    status: z.enum(stepStatuses),
    startedAt: time.optional(),
    endedAt: time.optional(),
    exitCode: z.int().optional(),
    reason: optional,
    actionId: optional,
    votes: votes.optional(),
  })
  const definition: z.ZodType<Definition> = z.object({
    steps: z.looseObject({ name: string }).array(),
    exclude: string.array().optional(),
  })
  return {
    progress: z.object({ stop: z.boolean() }),
    cancelRun: z.object({ runId: string, cancelled: z.boolean() }),
    getRun: summary.extend({ steps: runStep.array(), actionIds: string.array(), definition: definition.optional() }),
    listRuns: z.object({ items: summary.array(), nextCursor: string.nullable() }),
    runOutput: z.object({ items: part.array(), cursor: string, more: z.boolean() }),
  }
}
