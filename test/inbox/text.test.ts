import { expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { reveal } from '#review'
import { editable, html, marked } from '../../dist/services/gateway/inbox/pages/html.js'
import { safeNext } from '../../dist/services/gateway/inbox/web.js'

const check = async (arbitrary, holds) => await fc.assert(fc.property(arbitrary, holds), { seed: 7, numRuns: 500 })
const piecesOf = (...pieces) =>
  fc.string({ unit: fc.oneof(fc.constantFrom(...pieces), fc.string({ unit: 'binary', maxLength: 1 })) })
const text = piecesOf('<', '>', '"', "'", '&', '&#60;', '\u202e', '\u{e0041}', '\r', '\\')

test('any text comes out as text, with nothing lost and nothing unseen', async () => {
  await check(text, (given) => {
    for (const markup of [html`${given}`.markup, marked(given).markup.replace(/<\/?mark>/g, '')]) {
      expect(markup).not.toMatch(/[<>"']|&(?!#\d+;)/)
      expect(markup.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code))).toBe(reveal(given))
    }
  })
})

test('JSON in the editor hides nothing, and parses to what it was', async () => {
  await check(fc.array(text), (input) => {
    const shown = editable(JSON.stringify(input, null, 2))
    expect([reveal(shown), JSON.parse(shown)]).toEqual([shown, input])
  })
})

test('after signing in, the way leads only into the inbox', async () => {
  await check(
    fc.tuple(fc.constantFrom('', '/inbox', '/inbox/'), piecesOf('/', '\\', '..', '/inbox', '@', '\n', 'a')),
    (parts) => {
      expect(new URL(safeNext(parts.join('')), 'https://gate.example').href).toMatch(
        /^https:\/\/gate\.example\/inbox(\/|$)/,
      )
    },
  )
})
