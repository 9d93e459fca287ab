import { credentialOf, Excerpt, requesterOf } from '#review'
import type { Turn } from '../channel.js'

export interface Letter {
  subject: string
  text: string
  html: string
}

type Row = [name: string, value: string]

const ARGUMENT_LIMITS = { count: 30, length: 600 }

// Mail programs thread only under one subject, so a reminder's is the request's.
const wordings = {
  request: { prefix: 'Approval needed', heading: 'Approval needed' },
  reminder: { prefix: 'Re: Approval needed', heading: 'Reminder: this still awaits a decision' },
  escalation: { prefix: 'Escalated', heading: 'Escalated to you: this still awaits a decision' },
}

const escapeHtml = (text: string): string => text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)

const page = (body: string): string =>
  `<!doctype html><html lang="en"><body style="font:15px/1.5 system-ui,sans-serif;max-width:640px;margin:0 auto;padding:16px">${body}</body></html>`

function table(rows: Row[], font: string): string {
  const cell = 'text-align:left;vertical-align:top;padding:4px 12px 4px 0;word-break:break-word'
  const cells = rows.map(
    ([name, value]) =>
      `<tr><th style="${cell};width:30%">${escapeHtml(name)}</th><td style="${cell};white-space:pre-wrap">${escapeHtml(value)}</td></tr>`,
  )
  return `<table style="width:100%;border-collapse:collapse;font-family:${font}">${cells.join('')}</table>`
}

export function approvalLetter({ kind, action, review, reviewUrl }: Turn<unknown>): Letter {
  const excerpt = new Excerpt()
  const { prefix, heading } = kind === 'reminder' || kind === 'escalation' ? wordings[kind] : wordings.request
  const { quorum = 1, votes = [] } = action.approval ?? {}
  const facts = Object.entries({
    Summary: review?.summary,
    Tool: action.tool,
    'Requested by': requesterOf(action),
    Resource: action.resource,
    Credential: credentialOf(action),
    'Why it asks': action.policy.reason,
    'Edited by': action.edits?.at(-1)?.by,
    Approvals: quorum > 1 ? `${votes.length} of ${quorum}` : undefined,
    Expires: new Date(action.expiresAt).toUTCString(),
  }).flatMap(([name, value]): Row[] => (value ? [[name, excerpt.line(value, ARGUMENT_LIMITS.length)]] : []))
  const all = review?.fields ?? []
  const fields = excerpt.fields(all, ARGUMENT_LIMITS).map(({ path, value }): Row => [path, value])
  const notes = [
    !review && 'The gate keeps no copy of the arguments of this tool.',
    all.length > fields.length && `${all.length - fields.length} more arguments are not shown.`,
    excerpt.isCut && 'This is cut short. Read the whole on the review page before you decide.',
    review?.isMasked && 'Some values are masked here.',
  ].filter((note) => typeof note === 'string')
  const footer = 'The link decides nothing: you sign in, and decide there. Replies are not read.'

  const lines = (rows: Row[]): string => rows.map(([name, value]) => `  ${name}: ${value}`).join('\n')
  const topic = new Excerpt().line(review?.summary ? `${action.tool}: ${review.summary}` : action.tool, 120)
  return {
    // A mail program would decode "=?…?=" into characters that were never checked.
    subject: `${prefix}: ${topic.replaceAll('=?', '= ?')}`,
    text: [
      heading,
      lines(facts),
      review && `Arguments\n${lines(fields)}`,
      notes.join('\n'),
      `Review and decide: ${reviewUrl}`,
      footer,
    ]
      .filter(Boolean)
      .join('\n\n'),
    html: page(
      [
        `<h1 style="font-size:20px">${heading}</h1>`,
        table(facts, 'inherit'),
        review ? `<h2 style="font-size:16px">Arguments</h2>${table(fields, 'ui-monospace,monospace')}` : '',
        ...notes.map((note) => `<p><strong>${note}</strong></p>`),
        `<p style="margin:24px 0"><a href="${escapeHtml(reviewUrl)}" style="background:#1d4ed8;color:#fff;padding:12px 20px;border-radius:6px;text-decoration:none">Review and decide</a></p>`,
        `<p style="font-size:13px">${footer}</p>`,
      ].join('\n'),
    ),
  }
}

/** The code stays out of the subject, which locked phones show and mail servers log. */
export function codeLetter(code: string): Letter {
  const lead = 'Your code for signing in to Holdpoint:'
  const warning = 'It works once. Give it to nobody. If you did not ask for it, ignore this message.'
  return {
    subject: 'Your Holdpoint sign-in code',
    text: `${lead}\n\n${code}\n\n${warning}`,
    html: page(`<p>${lead}</p><p style="font:28px ui-monospace,monospace">${escapeHtml(code)}</p><p>${warning}</p>`),
  }
}
