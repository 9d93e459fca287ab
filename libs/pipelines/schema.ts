import { z } from 'zod'
import { MAX_STEPS, RUN_TOOL, type Definition, type Json } from '#protocol'
import { label, validate } from '#schemas'
import { inOrder } from './order.js'

export interface Pipeline extends Definition {
  name: string
  variables: Record<string, string>
}

const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }
const DURATION = /^([1-9]\d{0,6})(ms|s|m|h|d)$/
const DURATION_FORM = 'must be a whole number with a unit, such as 90s, 10m, 2h or 1d'
/** Under the longest delay that a timer takes. */
const LONGEST_TIMEOUT_MS = 24 * UNIT_MS.d
/** Linux takes at most 128 KiB in one argument or environment value. */
const MAX_BYTES = 64 * 1024

export function durationMs(text: string): number {
  const [, count, unit] = DURATION.exec(text) ?? []
  return Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS]
}

const isSmall = (value: unknown): boolean => Buffer.byteLength(JSON.stringify(value)) <= MAX_BYTES
const duration = z.string(DURATION_FORM).regex(DURATION, DURATION_FORM)
const name = z
  .string()
  .regex(/^[^\p{Cc}\p{Cs}]{1,100}$/u, 'must be one line of 1 to 100 characters')
  .meta({ pattern: '^.{1,100}$' })
const text = z
  .union([z.string(), z.number(), z.boolean()], 'must be text')
  .transform(String)
  .refine((value) => !value.includes('\0') && value.isWellFormed(), 'must not hold a NUL or a lone surrogate')
const variableName = z
  .string()
  .regex(
    /^(?!HOLDPOINT_)[A-Za-z_]\w*$/,
    'a name must be letters, digits and underscores, and begin with neither a digit nor HOLDPOINT_',
  )
const variables = z.record(variableName, text).refine(isSmall, `must be at most ${MAX_BYTES} bytes in all`)

const approval = z.strictObject({
  tool: label.refine((tool) => tool !== RUN_TOOL, `must not be ${RUN_TOOL}`).describe('The tool that policy judges.'),
  input: (z.unknown() as z.ZodType<Json>).optional().describe('What approvers review. ${NAME} stands for a variable.'),
  resource: label.optional(),
  expiresIn: duration.optional().describe('How long it may wait. It cannot exceed actionTtlMs.'),
})

const step = z
  .strictObject({
    name,
    run: text
      .refine((script) => script.trim() !== '', 'must not be empty')
      .optional()
      .describe('A script for `/bin/sh -e`, run in the workspace.'),
    env: variables.optional().describe('Environment values for this step alone.'),
    timeout: duration
      .refine((value) => !(durationMs(value) > LONGEST_TIMEOUT_MS), 'must be at most 24d')
      .optional()
      .describe('Default: 1h.'),
    needs: z
      .union([name.transform((one) => [one]), name.array()], "must be a step's name, or a list of them")
      .optional()
      .describe('Steps that must have succeeded first.'),
    approval: approval.optional().describe('Parks the run until this action is approved.'),
  })
  .superRefine((value, context) => {
    if ((value.run === undefined) === (value.approval === undefined))
      context.addIssue({ code: 'custom', message: 'must have either `run` or `approval`' })
    for (const key of ['env', 'timeout'] as const)
      if (value.approval && value[key])
        context.addIssue({ code: 'custom', path: [key], message: 'is only for a step with `run`' })
  })
  .meta({ oneOf: [{ required: ['run'] }, { required: ['approval'] }] })

/** What comes out has its steps in the order in which they run, and passes again unchanged. */
export const pipelineSchema: z.ZodType<Pipeline> = z
  .strictObject({
    name,
    variables: variables.default({}).describe('Environment values for every step.'),
    exclude: label.array().max(100).optional().describe('Paths that no checkpoint of the workspace holds.'),
    steps: step.array().min(1).max(MAX_STEPS).refine(isSmall, `must be at most ${MAX_BYTES} bytes in all`),
  })
  .transform((pipeline, context) => ({
    ...pipeline,
    steps: inOrder(pipeline.steps, (path, message) =>
      context.addIssue({ code: 'custom', path: ['steps', ...path], message }),
    ),
  }))

export function checkVariables(given: Record<string, string>): Record<string, string> {
  return validate(variables, given, 'The variables are invalid', 'pipeline_invalid')
}

export function pipelineJsonSchema(): object {
  return { title: 'Holdpoint pipeline', ...z.toJSONSchema(pipelineSchema, { io: 'input', target: 'draft-7' }) }
}
