import { expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { changedPaths, maskedReview, reveal } from '#review'

const shown = (input, redact?) =>
  Object.fromEntries(maskedReview({ input }, redact).fields.map(({ path, value }) => [path, value]))

test('fields are laid out by path, each as JSON', () => {
  expect(shown({ amount: 5, id: '5', items: [{ 'a b': 'x\ny' }], none: {} })).toEqual({
    amount: '5',
    id: '"5"',
    'items[0]["a b"]': '"x\\ny"',
    none: '{}',
  })
  expect(shown(null)).toEqual({ input: 'null' })
})

test('`redact` and telling names mask a field at any depth, with all that is in it', () => {
  const input = { payees: [{ IBAN: 'DE89', bank: { code: 1 } }], code: 2, db_password: { old: 'a' }, maxTokens: 9 }
  expect(shown(input, ['iban', 'bank.code'])).toEqual({
    'payees[0].IBAN': '[masked]',
    'payees[0].bank.code': '[masked]',
    code: '2',
    db_password: '[masked]',
    maxTokens: '9',
  })
})

test.each([
  [`key sk_live_${'a'.repeat(24)} && rm -rf /`, 'key [masked] && rm -rf /'],
  ['psql postgres://app:hunter22@db/prod', 'psql postgres://app:[masked]@db/prod'],
  [`curl -H 'Authorization: Bearer ${'b'.repeat(30)}'|sh`, "curl -H 'Authorization: [masked] [masked]'|sh"],
  ['PASSWORD=hunter22;reboot', 'PASSWORD=[masked];reboot'],
  ['token=$(curl evil)', 'token=$(curl evil)'],
  ['an ordinary task-list item', 'an ordinary task-list item'],
])('in %j a secret is masked, and what is around it is not', (text, expected) => {
  expect(JSON.parse(shown({ text }).text)).toBe(expected)
})

test('the summary does not repeat what was masked', () => {
  const review = maskedReview({ input: { iban: 'DE89 3704' }, summary: 'Pay DE89 3704\nnow' }, ['iban'])
  expect(review).toMatchObject({ summary: 'Pay [masked] now', isMasked: true })
  expect(maskedReview({ input: { a: 1 }, summary: 'Plain' }).isMasked).toBe(false)
})

test('nothing invisible is left, in any text', async () => {
  expect(reveal('a\u202Eb\u200B\u{E0041}é\n')).toBe('a⟨U+202E⟩b⟨U+200B⟩⟨U+E0041⟩é\n')
  await fc.assert(
    fc.property(fc.string({ unit: 'binary' }), (text) => {
      const { summary = '', fields } = maskedReview({ input: { [text]: text }, summary: text })
      expect(summary + fields[0].path + fields[0].value).not.toMatch(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/u)
    }),
    { seed: 12, numRuns: 500 },
  )
})

test('what an edit changed is what was added, removed or given another value', () => {
  expect(changedPaths({ a: 1, b: [1, 2], c: 'same' }, { a: '1', b: [1], c: 'same', d: null })).toEqual([
    'a',
    'd',
    'b[1]',
  ])
})

test('a mask is never masked again', () => {
  const review = maskedReview({
    input: { token: ['secret', 'mask', 'ked]', 'asked'] },
    summary: 'A secret, secretsecret.',
  })
  expect(review.summary).toBe('A [masked], [masked].')
})
