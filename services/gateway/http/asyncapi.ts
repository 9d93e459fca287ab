import { z } from 'zod'
import { actionStatuses, EVENT_INBOX, limits, operationNames, operations, type OperationName } from '#protocol'
import { answerSchemas, callSchema, eventSchema, problemSchema, requestSchemas } from '#schemas'
import { summaries } from './openapi.js'

const parameters = {
  role: { description: "The token's role." },
  name: { description: "The token's name, with all but letters, digits, - and _ percent-encoded." },
  inbox: {
    description:
      "One subject token of your choice. Any token but an agent's without a tenant puts its badge and a dot before it: the token's id, then ~ and the tenant if it has one.",
  },
}

const failure = z.object({
  id: z.string().nullable(),
  error: problemSchema.omit({ title: true, status: true, detail: true }).extend({ message: z.string() }),
})

const ref = (...path: string[]): object => ({ $ref: `#/${path.join('/')}` })

function channel(address: string, message: z.ZodType, description: string): object {
  const { $schema, ...payload } = z.toJSONSchema(message, { io: 'input', target: 'draft-7' })
  const used = Object.entries(parameters).filter(([name]) => address.includes(`{${name}}`))
  return { address, description, parameters: Object.fromEntries(used), messages: { message: { payload } } }
}

function oneOrMany(schema: z.ZodType): z.ZodType {
  return z.union([schema, schema.array().max(limits.callsPerMessage)])
}

function channelsOf(name: OperationName): [string, object][] {
  const request: z.ZodType = requestSchemas[name]
  const call = callSchema.extend({ data: request.safeParse({}).success ? request.optional() : request })
  const answer = z.union([z.object({ id: z.string(), data: answerSchemas[name] }), failure])
  const home = 'holdpoint.{role}.{name}'
  const advice = 'Send a call again, with the same id, until it is answered. It takes effect once.'
  return [
    [name, channel(`${home}.calls.${name}.{inbox}`, oneOrMany(call), advice)],
    [`${name}Answers`, channel(`${home}.answers.{inbox}`, oneOrMany(answer), `The answers to ${name}.`)],
  ]
}

function describe(name: OperationName): object {
  return {
    action: 'receive',
    summary: summaries[name],
    description: `Roles: ${operations[name].roles.join(', ')}.`,
    channel: ref('channels', name),
    reply: { channel: ref('channels', `${name}Answers`) },
  }
}

let document: object | undefined

/** The NATS interface, as the gate sees it. It is made from the schemas that validate requests. */
export function asyncApiDocument(): object {
  if (document) return document
  const news = z.union([
    z.object({ id: z.string(), data: answerSchemas.prepare }),
    z.object({ id: z.null(), data: z.object({ actionId: z.string(), status: z.enum(actionStatuses) }) }),
    failure,
  ])
  const home = 'holdpoint.agent.{name}'
  const login = { type: 'userPassword', description: "The token's name, and the token." }
  return (document = {
    asyncapi: '3.0.0',
    info: { title: 'Holdpoint', version: '1' },
    defaultContentType: 'application/json',
    servers: {
      gate: {
        host: '{address}',
        protocol: 'nats',
        variables: { address: { default: '127.0.0.1:7421' } },
        security: [login],
      },
    },
    channels: {
      events: channel(
        `${home}.events.action.planned`,
        oneOrMany(eventSchema),
        'CloudEvents, whose id is the idempotency key. A tenant-bound token adds a dot and its badge to the subject.',
      ),
      eventAnswers: channel(
        `${home}.answers.${EVENT_INBOX}`,
        news,
        'What becomes of events; not stored. A tenant-bound token has its badge before the last part of the subject.',
      ),
      ...Object.fromEntries(operationNames.flatMap(channelsOf)),
    },
    operations: {
      planByEvent: { action: 'receive', summary: 'Plan an action, durably', channel: ref('channels', 'events') },
      tellOfEvents: { action: 'send', summary: 'Say how it stands', channel: ref('channels', 'eventAnswers') },
      ...Object.fromEntries(operationNames.map((name) => [name, describe(name)])),
    },
  })
}
