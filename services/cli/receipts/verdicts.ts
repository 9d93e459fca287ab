import type { Receipt, Verification } from '#protocol'
import type { ProofVerification } from '#receipts'
import { count, table } from '../output.js'

export function describeFault({ firstBadSeq, stream, reason }: Verification & { ok: false }): string {
  return `BROKEN at receipt ${firstBadSeq}${stream ? ` of the stream ${stream}` : ''}: ${reason}.`
}

export function describeProof(result: ProofVerification): string {
  if (!result.ok) return result.wrongInput ? `WRONG INPUT: ${result.reason}.` : describeFault(result)
  const { actionId, receipts, input } = result
  const rows = receipts.map((receipt) => [receipt.seq, receipt.at, receipt.type, gistOf(receipt)])
  return [
    `Genuine: ${count(receipts.length, 'receipt')} of the action ${actionId}.`,
    'This is a proof and not the log: it does not show that the action has no other receipts.',
    ...(input ? [describeInput(input)] : []),
    '',
    table([['RECEIPT', 'AT', 'TYPE', ''], ...rows]),
  ].join('\n')
}

function describeInput({ matches, started }: { matches: string; started: boolean }): string {
  const subject =
    matches === 'supplied' ? 'The input is what the agent supplied. What the tool’s schema made of it' : 'The input'
  return started
    ? `${subject} is the one that was decided on, and that the tool was started with.`
    : `${subject} is the last that this proof names. The proof does not show the tool being started.`
}

function gistOf({ data }: Receipt): string {
  const parts = [data.tool, data.user, data.effect, data.decision, data.approver, data.by]
  return parts.filter((part) => typeof part === 'string').join(' ')
}
