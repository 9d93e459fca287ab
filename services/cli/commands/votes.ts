import { InvalidArgumentError, type Command } from 'commander'
import type { Session } from '#client'
import { HoldpointError, readClaims, type Action, type Decision, type VoteRequest } from '#protocol'
import { run, wholeNumber, type Context } from '../context.js'
import { describeOutcome } from '../describe.js'

interface VoteOptions {
  as?: string
  reason?: string
  approval?: string
  input?: string
  for?: number
  uses?: number
  upTo?: Record<string, number>
}

const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }

export function addVoteCommands(program: Command): void {
  const voting = (name: string, decision: Decision): Command =>
    program
      .command(name)
      .description(`${name} a pending action`)
      .argument('<id>')
      .option('--as <approver>', 'who decides, unless HOLDPOINT_TOKEN is an approver’s')
      .option('--reason <text>')
      .option('--approval <id>', 'the approval that you reviewed; required after an edit or a restore')
      .action(run((context, actionId: string, options: VoteOptions) => vote(context, actionId, decision, options)))

  voting('approve', 'approved')
    .option('--input <json>', 'replace the input, and approve that')
    .option('--for <duration>', 'also approve later requests of this kind for so long, such as 10m', duration)
    .option('--uses <number>', 'with --for: how many of them', wholeNumber(1, 1_000_000))
    .option('--up-to <field=number>', 'with --for: a ceiling; repeat it for each field', ceiling)
  voting('deny', 'denied')
}

function duration(text: string): number {
  const [, count, unit] = /^([1-9]\d{0,8})([smhd])$/i.exec(text) ?? []
  if (!unit) throw new InvalidArgumentError('It must be a whole number and a unit: s, m, h or d.')
  return Number(count) * UNIT_MS[unit.toLowerCase() as keyof typeof UNIT_MS]
}

function ceiling(text: string, earlier?: Record<string, number>): Record<string, number> {
  const [, field, amount] = /^(.+)=(\d+(?:\.\d+)?)$/.exec(text) ?? []
  if (!field) throw new InvalidArgumentError('It must be a field and a number, such as amount=49.99.')
  return { ...earlier, [field]: Number(amount) }
}

async function requestOf(decision: Decision, options: VoteOptions): Promise<VoteRequest> {
  const { reason, approval: approvalId, for: forMs, uses: maxUses, upTo } = options
  const isStanding = (forMs ?? maxUses ?? upTo) !== undefined
  if (isStanding && !(forMs && maxUses))
    throw new HoldpointError('usage', 'A standing approval needs both --for and --uses')
  const input =
    options.input === undefined ? undefined : (await import('#schemas')).parseJson(Buffer.from(options.input))
  return {
    decision,
    reason,
    approvalId,
    input,
    standing: isStanding ? { forMs: forMs!, maxUses: maxUses!, upTo } : undefined,
  }
}

/** Someone with the data folder could make any approver's token, so they may vote as a relay. The receipt names both. */
async function vote(context: Context, actionId: string, decision: Decision, options: VoteOptions): Promise<void> {
  const { as: approver } = options
  const request = await requestOf(decision, options)
  const claims = context.hasToken ? readClaims(process.env.HOLDPOINT_TOKEN!.trim()) : undefined
  const isOwnToken = claims && claims.role !== 'relay' && (approver ?? claims.name) === claims.name
  const send = (gate: Session): Promise<Action> => {
    if (!isOwnToken && approver === undefined) throw new HoldpointError('usage', 'Say who decides, with --as NAME')
    return gate.call('approval', { actionId, ...request, ...(!isOwnToken && { approver, via: 'cli' }) })
  }
  context.show(await context.withGate(send, 'relay'), describeOutcome)
}
