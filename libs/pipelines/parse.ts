import { readFileSync } from 'node:fs'
import { isMap, isNode, isPair, isScalar, isSeq, LineCounter, parseDocument, visit, type Document } from 'yaml'
import type { z } from 'zod'
import { assertFaithful, errorWithIssues, formatPath, HoldpointError, limits, messageOf } from '#protocol'
import { pipelineSchema, type Pipeline } from './schema.js'

interface Fault {
  offset: number
  message: string
}

/** UTF-8, or UTF-16 with its byte-order mark, as Windows PowerShell writes it. */
export function readPipeline(file: string): Pipeline {
  const bytes = readFileSync(file)
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8'
  let text: string
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes)
  } catch {
    throw new HoldpointError('pipeline_invalid', `${file} is not valid ${encoding.toUpperCase()}. Save it as UTF-8.`)
  }
  return parsePipeline(text, file)
}

/** Every fault is named with its line. */
export function parsePipeline(text: string, file: string): Pipeline {
  try {
    return parse(text, file)
  } catch (cause) {
    // The YAML library recurses, and has no limit of its own but the stack.
    if ((cause as Error).name !== 'RangeError') throw cause
    throw new HoldpointError('pipeline_invalid', `${file} is nested too deeply to be read`, { cause })
  }
}

function parse(text: string, file: string): Pipeline {
  const lineCounter = new LineCounter()
  const source = text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n')
  const document = parseDocument(source, { lineCounter, prettyErrors: false, merge: true, logLevel: 'error' })
  const refusal = (faults: Fault[]): Error =>
    errorWithIssues(
      'pipeline_invalid',
      'The pipeline is invalid',
      faults
        .sort((a, b) => a.offset - b.offset)
        .map(({ offset, message }) => ({ path: `${file}:${lineCounter.linePos(offset).line}`, message })),
    )

  const faults = [...document.errors, ...document.warnings].map(({ pos, message, code }) => ({
    offset: pos[0],
    message: code === 'MULTIPLE_DOCS' ? 'a file holds one pipeline' : message,
  }))
  visit(document, {
    // Turning keys that hold keys into text takes cubic time. Each level is a collection and perhaps a pair.
    Collection: (_key, { range }, ancestors) => {
      if (ancestors.length <= 2 * limits.inputDepth) return undefined
      faults.push({ offset: range![0], message: `this is nested deeper than ${limits.inputDepth} levels` })
      return visit.BREAK
    },
    Alias: (_key, alias) => {
      if (!alias.resolve(document))
        faults.push({ offset: alias.range![0], message: `no anchor is named ${alias.source}` })
    },
    Scalar: (key, scalar, ancestors) => {
      const keys = ancestors.flatMap((node) => (isPair(node) && isScalar(node.key) ? [node.key.value] : []))
      const { value, range } = scalar
      if (key === 'key' || typeof value === 'string' || value === null) return
      // Outside an approval's input everything is text, so that `1.10` or `007` reaches a command as it was written.
      if (keys[1] !== 'approval' || keys[2] !== 'input') scalar.value = scalar.source
      else if (typeof value === 'number' && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER))
        faults.push({ offset: range![0], message: 'JSON cannot hold this number exactly; put it in quotes' })
    },
  })
  if (!document.contents) faults.push({ offset: 0, message: 'the file is empty' })
  // It looks like a space and is none to YAML, whose own message would then not name the cause.
  const pasted = /(?:^ *|[:-])\u00A0/m.exec(source)
  if (faults.length > 0 && pasted) faults.push({ offset: pasted.index, message: 'this line has a no-break space' })
  if (faults.length > 0) throw refusal(faults)

  let value: unknown
  try {
    assertFaithful((value = document.toJS()), 'the file')
  } catch (error) {
    throw refusal([{ offset: 0, message: messageOf(error) }])
  }
  const result = pipelineSchema.safeParse(value, { reportInput: true })
  if (result.success) return result.data
  throw refusal(result.error.issues.flatMap((issue) => faultsOf(document, issue)))
}

function faultsOf(document: Document, issue: z.core.$ZodIssue): Fault[] {
  const at = (path: PropertyKey[], message: string): Fault => ({
    offset: offsetOf(document, path),
    message: `${formatPath(path) || 'the file'}: ${message}`,
  })
  if (issue.code === 'unrecognized_keys') return issue.keys.map((key) => at([...issue.path, key], 'unknown key'))
  if (issue.code === 'invalid_key') return issue.issues.map(({ message }) => at(issue.path, message))
  const isAbsent = issue.code === 'invalid_type' && (issue.input === undefined || issue.input === null)
  return [at(issue.path, isAbsent ? 'needs a value' : issue.message)]
}

/** Where the path's last key is written, or as near to it as the file goes. */
function offsetOf(document: Document, path: PropertyKey[]): number {
  let node: unknown = document.contents
  let offset = document.contents?.range?.[0] ?? 0
  for (const key of path) {
    const pair = isMap(node)
      ? node.items.find((item) => isScalar(item.key) && String(item.key.value) === key)
      : undefined
    node = isSeq(node) ? node.items[key as number] : pair?.value
    const place = pair ? pair.key : node
    if (isNode(place)) offset = place.range?.[0] ?? offset
  }
  return offset
}
