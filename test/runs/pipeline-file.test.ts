import { readFileSync } from 'node:fs'
import { expect, test } from '@jest/globals'
import Ajv from 'ajv'
import * as fc from 'fast-check'
import { parse } from 'yaml'
import { parsePipeline, pipelineJsonSchema, pipelineSchema, substitute } from '#pipelines'

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8')
const example = read('examples/pipeline/pipeline.yaml')
const withSteps = (...steps) => `name: x\nsteps:\n${steps.map((step) => `  - { ${step} }\n`).join('')}`

test.each([
  [withSteps('name: a, run: x', 'name: b, run: x, tiemout: 5s'), 'p.yaml:4: steps[1].tiemout: unknown key'],
  [withSteps('name: a, run: x', 'name: a, run: x'), 'p.yaml:4: steps[1].name: an earlier step is also named "a"'],
  [
    withSteps('name: a, run: x, needs: b', 'name: b, run: x, needs: [a]'),
    ':3: steps[0].needs: there is a cycle: a needs b needs a',
  ],
  [withSteps('name: a, approval: { tool: t }, needs: b', 'name: b, run: x'), 'a step needs every approval above it'],
  [withSteps('name: a, run: x, needs: [c]'), 'p.yaml:3: steps[0].needs[0]: no step is named "c"'],
  [withSteps('name: a'), 'p.yaml:3: steps[0]: must have either'],
  [withSteps('run: x'), 'p.yaml:3: steps[0].name: needs a value'],
  [withSteps('name: a, run: x, timeout: 5'), 'must be a whole number with a unit'],
  [withSteps('name: a, run: x, timeout: 25d'), 'must be at most 24d'],
  [withSteps('name: a, run: x, env: { HOLDPOINT_ENV: x }'), 'p.yaml:3: steps[0].env.HOLDPOINT_ENV: a name must be'],
  [withSteps('name: a, run: x, run: y'), 'p.yaml:3: Map keys must be unique'],
  [withSteps('name: a, run: *none'), 'p.yaml:3: no anchor is named none'],
  [withSteps('name: a, approval: { tool: t, input: 12345678901234567890 }'), 'p.yaml:3: JSON cannot hold'],
  [`${withSteps('name: a, run: x')}---\nname: y`, 'p.yaml:4: a file holds one pipeline'],
  ['name:\u00A0x\nsteps: []', 'p.yaml:1: this line has a no-break space'],
  ['', 'p.yaml:1: the file is empty'],
])('%j is refused with its line', (text, message) => {
  expect(() => parsePipeline(text, 'p.yaml')).toThrow(message)
})

test('a byte-order mark and other line endings change nothing', () => {
  for (const text of [`\uFEFF${example}`, example.replaceAll('\n', '\r\n'), example.replaceAll('\n', '\r')])
    expect(parsePipeline(text, 'p')).toEqual(parsePipeline(example, 'p'))
})

test("text stays as it was written, and an approval's input keeps its types", () => {
  const text = withSteps(
    'name: 1, run: true, env: { A: 1.10, B: 007 }',
    'name: b, approval: { tool: t, input: [1.10] }',
  )
  expect(parsePipeline(text, 'p').steps).toMatchObject([
    { name: '1', run: 'true', env: { A: '1.10', B: '007' } },
    { approval: { input: [1.1] } },
  ])
})

test('no needs carry a step in front of an approval above it, and ordering again changes nothing', async () => {
  const step = fc.record({ isApproval: fc.boolean(), needs: fc.array(fc.nat(5), { maxLength: 1 }) })
  const property = fc.property(fc.array(step, { minLength: 6, maxLength: 6 }), (drawn) => {
    const steps = drawn.map(({ isApproval, needs }, index) => ({
      name: `s${index}`,
      needs: needs.map((need) => `s${need}`),
      ...(isApproval ? { approval: { tool: 't' } } : { run: 'x' }),
    }))
    const { success, data } = pipelineSchema.safeParse({ name: 'x', steps })
    fc.pre(success)
    const place = (name) => data.steps.findIndex((found) => found.name === name)
    steps.forEach(({ name, needs }, index) => {
      const approvals = steps.slice(0, index).flatMap((above) => (above.approval ? above.name : []))
      for (const earlier of [...needs, ...approvals]) expect(place(earlier)).toBeLessThan(place(name))
    })
    expect(pipelineSchema.parse(data)).toEqual(data)
  })
  await fc.assert(property, { seed: 5, numRuns: 100 })
})

test('a value is never read as a template', () => {
  expect(substitute({ a: ['${A} $${A} $A', 1] }, { A: '${B}$&' })).toEqual({ a: ['${B}$& ${A} $A', 1] })
})

test('the JSON Schema that ships is the one that the parser uses', () => {
  const schema = JSON.parse(read('pipeline.schema.json'))
  expect(schema).toEqual(pipelineJsonSchema())
  const isValid = new Ajv({ strict: false }).compile(schema)
  expect(isValid(parse(example))).toBe(true)
  for (const step of ['name: a', 'name: a, run: x, tiemout: 5s']) expect(isValid(parse(withSteps(step)))).toBe(false)
})
