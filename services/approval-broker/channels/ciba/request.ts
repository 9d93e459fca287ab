import { createHash } from 'node:crypto'
import { stringify as canonicalize } from 'safe-stable-stringify'
import { MAY_HAVE_RUN } from '#lifecycle'
import { credentialOf, Excerpt, requesterOf } from '#review'
import type { Turn } from '../channel.js'
import type { CibaSettings } from './provider.js'

type Subject = Pick<Turn<unknown>, 'action' | 'approvalId' | 'review' | 'reviewUrl'>

// Auth0 takes 5 KB, 10 properties in an object and 255 characters in a value. Three of the properties are not arguments.
const MAX_DETAILS_BYTES = 5000
const MAX_ARGUMENTS = 7
const MAX_VALUE_LENGTH = 255

/** The standard sets no length, and asks for a short message. 20 is what oidc-provider allows. */
const bindingLengths = { auth0: 64, standard: 20 }
const BINDING_CODE_LENGTH = 12

export function digestOf(value: unknown): string {
  return createHash('sha256')
    .update(canonicalize(value ?? null))
    .digest('hex')
}

function bindingOf({ action, approvalId }: Subject): string {
  return `${action.actionId} ${approvalId} ${action.inputHash}`
}

function bindingMessage(subject: Subject, length: number): string {
  const code = createHash('sha256').update(bindingOf(subject)).digest('hex').slice(0, BINDING_CODE_LENGTH)
  return `${subject.action.tool.replace(/[^\w.-]/g, '_').slice(0, length - code.length - 1)}#${code}`
}

/** One object in the schema that the Guardian app shows, with values halved in length until it fits. */
function detailsOf(type: string, subject: Subject, length = MAX_VALUE_LENGTH): unknown[] {
  const { action, review, reviewUrl } = subject
  const excerpt = new Excerpt()
  const fields = excerpt.fields(review?.fields ?? [], { count: MAX_ARGUMENTS, length })
  const [resource, credential] = [
    action.resource && `on ${action.resource}`,
    action.connection && `with ${credentialOf(action)}`,
  ]
  const requester = excerpt.line([requesterOf(action), resource, credential].filter(Boolean).join(', '), length)
  const topic = excerpt.line(review?.summary ? `${action.tool}: ${review.summary}` : action.tool, Math.min(length, 200))
  const warning = !review ? 'Arguments not shown. ' : excerpt.isCut ? 'Cut short: read the whole first. ' : ''
  const doubt = action.policy.reason?.startsWith(MAY_HAVE_RUN) ? 'May have run! ' : ''
  const rows = [
    ['requester', 'Requested by', requester],
    ...fields.map(({ path, value }, index) => [`argument_${index + 1}`, `Argument ${path}`, value]),
    ['review', 'The whole request', excerpt.line(reviewUrl, MAX_VALUE_LENGTH)],
    ['binding', 'Action, approval and input hash', bindingOf(subject)],
  ] as [string, string, string][]
  const properties = Object.fromEntries(
    rows.map(([key, name, value], index) => [
      key,
      { display: key !== 'binding', name, display_order: index + 1, value },
    ]),
  )
  const details = [{ type, instruction: `${doubt}${warning}Approve ${topic}`, properties }]
  const fits = Buffer.byteLength(JSON.stringify(details)) <= MAX_DETAILS_BYTES
  return fits || length < 16 ? details : detailsOf(type, subject, Math.floor(length / 2))
}

/** The parameters of a push to `sub`, and the digest of the details that the provider must echo. */
export function pushRequest(
  { provider, audience, detailsType, pushTtlMs }: CibaSettings,
  { issuer, sub }: { issuer: string; sub: string },
  subject: Subject,
): { parameters: Record<string, string>; detailsHash?: string } {
  const isAuth0 = provider === 'auth0'
  const details = detailsType === false ? undefined : detailsOf(detailsType, subject)
  return {
    parameters: {
      scope: 'openid',
      login_hint: isAuth0 ? JSON.stringify({ format: 'iss_sub', iss: issuer, sub }) : sub,
      binding_message: bindingMessage(subject, bindingLengths[provider]),
      requested_expiry: String(Math.floor(pushTtlMs / 1000)),
      ...(audience && { [isAuth0 ? 'audience' : 'resource']: audience }),
      ...(details && { authorization_details: JSON.stringify(details) }),
    },
    detailsHash: details && digestOf(details),
  }
}
