import type { Json } from '#protocol'
import { pathOf, walk, type Field, type Steps } from './fields.js'
import { reveal } from './reveal.js'

/** An input as it may leave the gate, for a card, an email or a push. It is still users' text, and needs escaping. */
export interface Review {
  summary?: string
  fields: Field[]
  /** Something was masked, so the reader should be told where to see the whole. */
  isMasked: boolean
}

const MASK = '[masked]'
/** A shorter value would match all over a summary. */
const MIN_ECHO_LENGTH = 3

const SECRET_WORDS =
  'password|passwd|passphrase|secret|token|authorization|cookie|credentials?|(?:api|access|private|secret|signing)[_-]?key|cvv|cvc|ssn'
const SECRET_NAME = new RegExp(`(?:${SECRET_WORDS})$`, 'i')

// Each pattern begins with fixed text and is bounded, so the time taken grows only with the input.
// None takes in white space or shell punctuation, lest a command hide inside a "secret".
const SECRET_VALUES = [
  /(?<=-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[\r\n]{1,2}(?:[\w+/=]{1,80}[\r\n]{0,2}){1,200}/g,
  /\b(?:[sr]k_(?:live|test)_|sk-|whsec_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|npm_|AIza|hp1_)[\w.-]{10,2000}/g,
  /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/g,
  /(?<![\w-])eyJ[\w-]{8,2000}\.[\w-]{8,8000}\.[\w-]{0,2000}/g,
  /(?<=\b(?:Bearer|Basic) )[\w.~+/=-]{16,2000}/g,
  /(?<=:\/\/[\w.%+-]{0,100}:)[\w.%+!~*=-]{1,200}(?=@)/g,
  new RegExp(`(?<=(?:${SECRET_WORDS})["']? ?[=:] ?["']?)[\\w.~+/=!@#%^*-]{4,2000}`, 'gi'),
]

function maskSecrets(text: string): string {
  return SECRET_VALUES.reduce((masked, pattern) => masked.replace(pattern, MASK), text)
}

/** A name matches a field of that name at any depth; `a.b` matches `b` within `a`, through any arrays between. */
function isRedacted(steps: Steps, redact: string[]): boolean {
  const names = steps.filter((step) => typeof step === 'string')
  const path = `.${names.join('.')}`.toLowerCase()
  return SECRET_NAME.test(names.at(-1) ?? '') || redact.some((name) => path.endsWith(`.${name.toLowerCase()}`))
}

/** In one pass, so that no mask is itself searched. */
function withoutEchoes(summary: string, hidden: Set<string>): string {
  const isEcho = new Uint8Array(summary.length)
  for (const echo of [...hidden].filter(({ length }) => length >= MIN_ECHO_LENGTH)) {
    for (let at = summary.indexOf(echo); at >= 0; at = summary.indexOf(echo, at + echo.length))
      isEcho.fill(1, at, at + echo.length)
  }
  return summary.replace(/[^]/g, (unit, at: number) => (!isEcho[at] ? unit : isEcho[at - 1] ? '' : MASK))
}

/** Masks the fields named in `redact` and whatever is plainly a secret, and spells out invisible characters. */
export function maskedReview({ input, summary }: { input: Json; summary?: string }, redact: string[] = []): Review {
  const fields: Field[] = []
  const hidden = new Set<string>()
  let isMasked = false
  const visit = (steps: Steps, value: Json): void => {
    const isHidden = isRedacted(steps, redact)
    if (isHidden)
      walk(value, (_steps, leaf) => (typeof leaf === 'string' || typeof leaf === 'number') && hidden.add(String(leaf)))
    const shown = typeof value === 'string' && !isHidden ? maskSecrets(value) : value
    isMasked ||= isHidden || shown !== value
    fields.push({ path: reveal(maskSecrets(pathOf(steps))), value: isHidden ? MASK : reveal(JSON.stringify(shown)) })
  }
  walk(input, visit, (steps) => !isRedacted(steps, redact))

  // The tool's summary is made from the input, and may repeat what was just masked.
  const masked = summary && maskSecrets(withoutEchoes(summary, hidden))
  return { summary: masked && reveal(masked).replace(/\s+/g, ' '), fields, isMasked: isMasked || masked !== summary }
}
