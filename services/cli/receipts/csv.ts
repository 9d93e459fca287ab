import { stringify } from 'csv-stringify/sync'
import { clip, type Json, type Receipt } from '#protocol'
import { linesOf } from '#receipts'

const COLUMNS = [
  'stream',
  'seq',
  'at',
  'type',
  'action_id',
  'agent',
  'tool',
  'user',
  'tenant',
  'resource',
  'decision',
  'by',
  'input_hash',
  'data',
  'hash',
]

/** Excel holds 32,767 characters in a cell, and may spill the rest into cells of their own. */
const MAX_CELL_LENGTH = 32_000
/** A spreadsheet that splits at semicolons or tabs ignores our quotes, so a cell may also start after one of those. */
const BEFORE_FORMULA = /(?<=^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])/g
/** What a spreadsheet would turn into another number or a date: long digit strings, leading zeros, `12e3`, `1/2`. */
const NUMERIC = /^(?![1-9]\d{0,10}$)(?=\D*\d)[\d\s.,:/%()$€£e+-]+$/i

function cell(value: Json | undefined): string | undefined {
  if (typeof value !== 'string') return undefined
  const text = value.replace(BEFORE_FORMULA, "'")
  return NUMERIC.test(text) ? `'${text}` : text
}

function rowOf({ stream, seq, at, type, actionId, data, hash }: Receipt): unknown[] {
  const { agent, tool, user, tenant, resource, decision = data.effect, by = data.approver, inputHash } = data
  const json = clip(JSON.stringify(data).replaceAll(';', '\\u003b'), MAX_CELL_LENGTH)
  const texts = [at, type, actionId, agent, tool, user, tenant, resource, decision, by, inputHash, json, hash]
  return [cell(stream), seq, ...texts.map(cell)]
}

/** Gives a function that turns each page of an export into rows, and the first into the header as well. */
export function csvWriter(): (lines: string) => string {
  let isFirst = true
  return (lines) => {
    const rows = lines === '' ? [] : linesOf(lines).map((line) => rowOf(JSON.parse(line) as Receipt))
    const options = { record_delimiter: 'windows', quoted_string: true, escape_formulas: true } as const
    // Without a byte order mark, Excel does not read UTF-8.
    const text = isFirst ? `\uFEFF${stringify([COLUMNS, ...rows], options)}` : stringify(rows, options)
    isFirst = false
    return text
  }
}
