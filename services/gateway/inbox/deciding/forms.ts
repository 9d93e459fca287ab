import { z } from 'zod'
import { HoldpointError, type VoteRequest } from '#protocol'
import { label, parseJson, validate, voteFields } from '#schemas'

const ballot = z.object(voteFields)

/** Browsers send a line break as CR LF. */
export function textFrom(fields: URLSearchParams, name: string): string | undefined {
  return fields.get(name)?.replaceAll('\r\n', '\n').trim() || undefined
}

export function ballotFrom(fields: URLSearchParams): Pick<VoteRequest, 'decision' | 'reason'> {
  return validate(ballot, { decision: fields.get('decision'), reason: textFrom(fields, 'reason') })
}

/** A vote from the inbox is only ever for the approval that its page showed. */
export function shownApproval(approvalId: string | null | undefined): string {
  return validate(label, approvalId, 'The form must name the approval that it showed')
}

export function inputFrom(fields: URLSearchParams): unknown {
  return parseJson(Buffer.from(fields.get('input') ?? ''))
}

export function voteFrom(fields: URLSearchParams): VoteRequest & { approvalId: string } {
  const ceilings = fields.getAll('ceiling')
  const upTo = fields.getAll('field').map((field, index) => [field, numberFrom(ceilings[index], field)] as const)
  return {
    ...ballotFrom(fields),
    approvalId: shownApproval(fields.get('approvalId')),
    input: fields.has('input') ? inputFrom(fields) : undefined,
    standing: fields.has('uses')
      ? {
          forMs: Math.round(numberFrom(fields.get('minutes'), 'The time') * 60_000),
          maxUses: numberFrom(fields.get('uses'), 'The number of uses'),
          upTo: Object.fromEntries(upTo),
        }
      : undefined,
  }
}

function numberFrom(text: string | null | undefined, name: string): number {
  if (text?.trim() && Number.isFinite(Number(text))) return Number(text)
  throw new HoldpointError('invalid_request', `${name} must be a number`)
}
