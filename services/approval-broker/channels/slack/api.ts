import {
  LogLevel,
  WebAPIHTTPError,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebAPIRequestError,
  WebClient,
  type Logger,
  type WebClientOptions,
} from '@slack/web-api'
import type { Config } from '#config'

export type SlackSettings = NonNullable<Config['settings']['channels']['slack']>

export const CALL_TIMEOUT_MS = 6000

/** Slack's own trouble, after which the call may have taken effect all the same. */
const OUTAGES = [
  'unreachable',
  'unavailable',
  'internal_error',
  'fatal_error',
  'service_unavailable',
  'request_timeout',
]

const ignore = (): void => undefined

/** The libraries' own lines can quote payloads and headers, so none is passed on. */
export const silence: Logger = {
  debug: ignore,
  info: ignore,
  warn: ignore,
  error: ignore,
  setLevel: ignore,
  setName: ignore,
  getLevel: () => LogLevel.ERROR,
}

/** Left to itself the client retries for half an hour, in memory, and would post twice. */
export function clientOptions({ apiUrl }: SlackSettings): WebClientOptions {
  return {
    slackApiUrl: apiUrl,
    logger: silence,
    timeout: CALL_TIMEOUT_MS,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
  }
}

export function clientFor(settings: SlackSettings, token = settings.botToken): WebClient {
  return new WebClient(token, clientOptions(settings))
}

/** Something that Slack's answers have shown to be in the way. */
export class Obstacle extends Error {}

/** One word for why a call failed, safe to store and to log. Nothing if the failure is not Slack's. */
export function causeOf(error: unknown): string | undefined {
  if (error instanceof Obstacle) return error.message
  if (error instanceof WebAPIRateLimitedError) return 'rate_limited'
  if (error instanceof WebAPIRequestError) return 'unreachable'
  if (error instanceof WebAPIHTTPError) return 'unavailable'
  if (!(error instanceof WebAPIPlatformError)) return undefined
  // The client gives the whole body as the error when it is not JSON.
  return /^[a-z_]{1,50}$/.test(error.data.error) ? error.data.error : 'unavailable'
}

export function isOutage(cause: string | undefined): boolean {
  return cause === undefined || OUTAGES.includes(cause)
}
