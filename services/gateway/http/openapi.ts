import { z } from 'zod'
import { CALL_ID_HEADER, CALLS_PATH, limits, operationNames, operations, type OperationName } from '#protocol'
import { answerSchemas, callSchema, problemSchema, requestSchemas } from '#schemas'
import { PROBLEM_TYPE } from './problems.js'
import { prepareStatuses } from './statuses.js'

export const summaries: Record<OperationName, string> = {
  prepare: 'Plan an action',
  check: 'See what policy would decide, recording nothing',
  approval: 'Approve or deny an action',
  revoke: 'Revoke the standing approval that was given on an action',
  cancel: 'Cancel an action that has not started',
  resume: 'Get a new capability, voiding the one before',
  execute: 'Consume a capability; on 200, run the tool now',
  outcome: 'Report how the tool did',
  result: "Get a hosted tool's result, waiting for the action to end if asked",
  work: 'Take approved actions to continue, waiting for one if asked',
  startUpload: "Start uploading a checkpoint's archive",
  putChunk: 'Store one chunk of an upload',
  getChunk: "Read one chunk of an action's checkpoint",
  progress: "Record a step's start, output or end, as the runner that is executing it",
  listRuns: 'List runs, newest first',
  getRun: 'Get a run and its steps',
  runOutput: "Get what a run's steps have printed, a page at a time",
  cancelRun: 'Cancel a run, stopping its step',
  callbackSecret: "Get the secret that signs this agent's callbacks",
  settle: 'Record what became of an unknown action',
  putGrant: "Store a user's refresh token for a connection",
  removeGrant: "Forget a user's refresh token for a connection",
  listTokens: 'List the tokens that were issued, used or revoked',
  revokeToken: 'Revoke a token, and cancel its open actions if asked',
  get: 'Get an action, waiting for its decision if asked',
  list: 'List actions, newest first',
  receipts: "Get an action's receipts",
  proof: "Get an action's proof, a page at a time",
  export: 'Export the log, a page at a time',
  verify: 'Verify the log, a page at a time',
  anchor: 'Get the signed tip of each chain',
  key: 'Get the public key',
  deadLetters: 'List the events that were refused',
}

const PROBLEM = { $ref: '#/components/responses/Problem' }

interface ObjectSchema {
  properties: Record<string, object>
  required?: string[]
}

function jsonSchema(schema: z.ZodType): object {
  const { $schema, ...rest } = z.toJSONSchema(schema, { io: 'input' })
  return rest
}

function content(schema: object, type = 'application/json'): { content: object } {
  return { content: { [type]: { schema } } }
}

const problem = { description: 'An error, with a stable `code`', ...content(jsonSchema(problemSchema), PROBLEM_TYPE) }

function header(name: string, description: string): object {
  return { name, in: 'header', description, schema: { type: 'string' } }
}

function describe(name: OperationName): object {
  const { method, path, roles } = operations[name]
  const request = jsonSchema(requestSchemas[name]) as ObjectSchema
  const id = path.includes(':runId') ? 'runId' : 'actionId'
  const { [id]: idSchema, ...others } = request.properties
  const isById = path.includes(`:${id}`)
  const properties = isById ? others : request.properties
  const supplied = name === 'execute' ? 'attemptId' : id
  const required = request.required?.filter((field) => field !== supplied) ?? []
  const answer = content(jsonSchema(answerSchemas[name]))
  const byStatus = name === 'prepare' ? Object.entries(prepareStatuses) : []

  return {
    operationId: name,
    summary: summaries[name],
    description: `Roles: ${roles.join(', ')}.`,
    parameters: [
      ...(isById ? [{ name: id, in: 'path', required: true, schema: idSchema }] : []),
      ...(method === 'GET' ? Object.entries(properties).map(([name, schema]) => ({ name, in: 'query', schema })) : []),
      ...(name === 'prepare' ? [header('Idempotency-Key', 'The same key and request give the same action.')] : []),
      ...(method === 'POST'
        ? [header(CALL_ID_HEADER, 'Unique to one request. A retry that keeps it takes effect once.')]
        : []),
    ],
    requestBody:
      method === 'POST'
        ? { required: required.length > 0, ...content({ ...request, properties, required }) }
        : undefined,
    responses: {
      200: { description: 'Done', ...answer },
      ...Object.fromEntries(
        byStatus.map(([status, code]) => [
          code!,
          // A status that is listed here hides `default`, and an error may have that status too.
          {
            description: `The action is ${status}`,
            content: { ...answer.content, ...(code! >= 400 && problem.content) },
          },
        ]),
      ),
      default: PROBLEM,
    },
  }
}

function describePack(): object {
  const answer = z.object({
    id: z.string().nullable(),
    data: z.unknown().optional(),
    error: z.looseObject({ code: z.string(), message: z.string() }).optional(),
  })
  return {
    operationId: 'calls',
    summary: 'Make many calls of one operation in one request, as the SDK does',
    description:
      "Each call's `data` holds the operation's path, query and body fields. Each answer is a line, sent when it is ready.",
    parameters: [{ name: 'operation', in: 'path', required: true, schema: { enum: operationNames } }],
    requestBody: { required: true, ...content(jsonSchema(callSchema.array().max(limits.callsPerMessage))) },
    responses: {
      200: { description: 'JSON Lines', ...content(jsonSchema(answer), 'application/jsonl') },
      default: PROBLEM,
    },
  }
}

function describeProbe(operationId: string, summary: string, status: string): object {
  const answer = content(jsonSchema(z.object({ status: z.literal(status) })))
  return { operationId, summary, security: [], responses: { 200: { description: 'Yes', ...answer }, default: PROBLEM } }
}

let document: object | undefined

/** Made from the schemas that validate requests, so the two cannot drift apart. */
export function openApiDocument(): object {
  if (document) return document
  const paths: Record<string, Record<string, object>> = {
    [`${CALLS_PATH}/{operation}`]: { post: describePack() },
    '/healthz': { get: describeProbe('health', 'Whether the process is alive', 'ok') },
    '/readyz': { get: describeProbe('readiness', 'Whether NATS, PostgreSQL and every ledger answer', 'ready') },
    '/metrics': {
      get: {
        operationId: 'metrics',
        summary: 'Get the metrics, for Prometheus',
        description: `Roles: ${operations.anchor.roles.join(', ')}.`,
        responses: { 200: { description: 'Done', ...content({ type: 'string' }, 'text/plain') }, default: PROBLEM },
      },
    },
  }
  for (const name of operationNames) {
    const { method, path } = operations[name]
    ;(paths[path.replace(/:(\w+)/, '{$1}')] ??= {})[method.toLowerCase()] = describe(name)
  }
  return (document = {
    openapi: '3.1.0',
    info: { title: 'Holdpoint', version: '1' },
    security: [{ token: [] }],
    paths,
    components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } }, responses: { Problem: problem } },
  })
}
