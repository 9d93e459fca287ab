import { createHash } from 'node:crypto'
import type { App, BlockButtonAction, types } from '@slack/bolt'
import type { WebClient } from '@slack/web-api'
import { z } from 'zod'
import { clip, limits, type Decision } from '#protocol'
import { label } from '#schemas'
import { APPROVE, DENY } from './card.js'
import { plain } from './text.js'

const REASON = 'reason'
/** The most that one of Slack's text inputs takes. */
const MAX_REASON_LENGTH = Math.min(limits.textLength, 3000)

const target = z.object({ actionId: label, approvalId: label })
const origin = target.extend({ channel: label })

/** A vote as Slack reported it. Who the user is has yet to be looked up. */
export interface Click extends z.output<typeof origin> {
  user: string
  decision: Decision
  reason?: string
  callId: string
}

/** The same for every copy of one interaction, and for no other: Slack gives each a `trigger_id` of its own. */
export function fingerprintOf(body: object): string {
  return createHash('sha256').update(JSON.stringify(body)).digest('hex').slice(0, 32)
}

function originOf({ actions, channel }: BlockButtonAction): z.output<typeof origin> {
  return origin.parse({ ...target.parse(JSON.parse(actions[0]!.value!)), channel: channel?.id })
}

function denialForm(from: z.output<typeof origin>): types.ModalView {
  return {
    type: 'modal',
    callback_id: DENY,
    private_metadata: JSON.stringify(from),
    title: plain('Deny this action'),
    submit: plain('Deny'),
    close: plain('Back'),
    blocks: [
      {
        type: 'input',
        block_id: REASON,
        optional: true,
        label: plain('Reason'),
        hint: plain('The agent is given this, and the card shows it.'),
        element: { type: 'plain_text_input', action_id: REASON, multiline: true, max_length: MAX_REASON_LENGTH },
      },
    ],
  }
}

/** Slack never sends a click again, so each is on disk before its ack. Without an ack, Slack shows the person a warning. */
export function hearClicks(app: App, client: WebClient, store: (click: Click) => Promise<void>): void {
  app.action<BlockButtonAction>(APPROVE, async ({ body, ack }) => {
    await store({ ...originOf(body), user: body.user.id, decision: 'approved', callId: fingerprintOf(body) })
    await ack()
  })

  app.action<BlockButtonAction>(DENY, async ({ body, ack }) => {
    await client.views.open({ trigger_id: body.trigger_id, view: denialForm(originOf(body)) })
    await ack()
  })

  app.view(DENY, async ({ body, view, ack }) => {
    const typed = view.state.values[REASON]?.[REASON]?.value?.trim()
    await store({
      ...origin.parse(JSON.parse(view.private_metadata)),
      user: body.user.id,
      decision: 'denied',
      reason: typed ? clip(typed.toWellFormed(), limits.textLength) : undefined,
      callId: fingerprintOf(body),
    })
    await ack()
  })
}
