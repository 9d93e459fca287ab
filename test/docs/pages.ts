import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))

const FENCE = /^```(\w*) *(.*)\n([^]*?)^```$/gm

export function read(path) {
  return readFileSync(join(ROOT, path), 'utf8')
}

export function filesIn(folder, extension) {
  const names = readdirSync(join(ROOT, folder), { recursive: true, encoding: 'utf8' })
  return names.filter((name) => name.endsWith(extension)).map((name) => `${folder}/${name}`)
}

export const pages = ['README.md', ...filesIn('docs', '.md').sort()]

export function proseOf(page) {
  return read(page).replace(FENCE, '')
}

/**
 * The fenced blocks of every page. A word after the language says what the tests do with one:
 *
 *     run          it is run against a gate, in the order of its page (ts, sh and sql)
 *     output       it is what the block before it prints, where … stands for any text
 *     file=NAME    it is saved under that name, for a later block to use
 */
export const blocks = pages.flatMap((page) => {
  const text = read(page)
  const found = [...text.matchAll(FENCE)]
  return found.map(({ 1: language, 2: mark, 3: code, index }, position) => {
    const place = `${page}:${text.slice(0, index).split('\n').length}`
    const next = found[position + 1]
    return { page, place, language, mark, code, output: next?.[2] === 'output' ? next[3] : undefined }
  })
})

export function outputPattern(output) {
  const parts = output.trim().split('…')
  return new RegExp(`^${parts.map((part) => RegExp.escape(part)).join('[^]*')}$`)
}

/** The table rows of a page, each as its cells. */
export function rowsOf(page) {
  const lines = proseOf(page).match(/^\|.*\|$/gm) ?? []
  return lines.map((line) =>
    line
      .split(/(?<!\\)\|/)
      .slice(1, -1)
      .map((cell) => cell.trim()),
  )
}

/** What a text has between backticks. */
export function spansOf(text) {
  return [...text.matchAll(/`([^`]+)`/g)].map(([, span]) => span)
}
