import { execFile } from 'node:child_process'
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { delimiter, dirname, join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import pg from 'pg'
import { checkRules, loadConfig } from '#config'
import { refund, TestGate } from '../support/gate.js'
import { blocks, outputPattern, ROOT, rowsOf, spansOf } from './pages.js'

const typed = blocks.filter(({ language }) => language === 'ts')
const moduleOf = ({ place }) => place.replace(/\W/g, '-')

const gate = new TestGate()
const inProject = (...path) => join(gate.folder, ...path)
let compiled
let pendingId

/** Runs a program in the project, with none of the caller's own gate, servers or proxies. */
function run(program, args, variables = {}) {
  const PATH = [inProject('node_modules/.bin'), dirname(process.execPath), process.env.PATH].join(delimiter)
  return new Promise((resolve) => {
    execFile(
      program,
      args,
      { cwd: gate.folder, env: { PATH, ...variables }, timeout: 80_000 },
      (error, stdout, stderr) =>
        resolve({ stdout: stdout.trim(), failure: error ? `${error.message}\n${stdout}${stderr}` : undefined }),
    )
  })
}

async function printedBy(program, args, variables) {
  const { stdout, failure } = await run(program, args, variables)
  expect(failure).toBeUndefined()
  return stdout
}

async function query(text) {
  const client = new pg.Client({ host: join(gate.data, 'run'), port: 5432, user: 'postgres', ssl: false })
  await client.connect()
  return client.query({ text, rowMode: 'array' }).finally(() => client.end())
}

/** Makes the gate's folder a reader's project: the built package, the starter configuration, and the docs' files. */
async function writeProject() {
  mkdirSync(inProject('node_modules/.bin'), { recursive: true })
  symlinkSync(ROOT, inProject('node_modules/holdpoint'))
  symlinkSync('../holdpoint/dist/services/cli/main.js', inProject('node_modules/.bin/holdpoint'))
  for (const name of ['@types', 'nats', 'zod'])
    symlinkSync(join(ROOT, 'node_modules', name), inProject('node_modules', name))

  const compilerOptions = { module: 'NodeNext', strict: true, skipLibCheck: true, types: ['node'], outDir: 'built' }
  writeFileSync(inProject('tsconfig.json'), JSON.stringify({ compilerOptions }))
  writeFileSync(inProject('package.json'), JSON.stringify({ type: 'module' }))
  for (const block of typed) writeFileSync(inProject(`${moduleOf(block)}.ts`), block.code)
  for (const { mark, code } of blocks) if (mark.startsWith('file=')) writeFileSync(inProject(mark.slice(5)), code)
  await printedBy('holdpoint', ['init'], {})
}

beforeAll(async () => {
  await writeProject()
  ;[compiled] = await Promise.all([run('node', [join(ROOT, 'node_modules/@typescript/native/bin/tsc')]), gate.start()])
  const agent = await gate.connect('agent', 'support-bot')
  await agent.prepareAction(refund(200))
  pendingId = (await agent.prepareAction(refund(200))).actionId
  // Listing waits for the read model, which the SQL examples read.
  await agent.listActions()
}, 180_000)

afterAll(() => gate.dispose())

test('every ts block type-checks against the built package', () => {
  expect(typed.length).toBeGreaterThan(0)
  expect(compiled.failure).toBeUndefined()
})

test.each(typed.filter(({ code }) => code.includes('defineConfig(')))(
  'the configuration at $place loads, and has no faulty rule',
  async (block) => {
    const file = `${moduleOf(block)}.ts`
    expect(checkRules(await loadConfig(inProject(file)))).toEqual([])
    if (block.code.includes('tests:')) await printedBy('holdpoint', ['--config', file, 'policy', 'test'], {})
  },
)

const runners = {
  ts: (block) =>
    printedBy('node', [`built/${moduleOf(block)}.js`], {
      HOLDPOINT_URL: gate.natsUrl,
      NATS_URL: gate.natsUrl,
      HOLDPOINT_TOKEN: gate.token('agent', 'support-bot'),
      APPROVER_TOKEN: gate.token('approver', 'dana'),
    }),
  sh: ({ code }) => printedBy('bash', ['-euo', 'pipefail', '-c', code], { GATE: gate.url, ID: pendingId }),
  sql: async ({ code }) => (await query(code)).rows.map((row) => row.join(' | ')).join('\n'),
}

test.each(blocks.filter(({ mark }) => mark === 'run'))('the example at $place prints what it says', async (block) => {
  expect(block.output).toBeDefined()
  expect(await runners[block.language](block)).toMatch(outputPattern(block.output))
})

test('the SQL page lists the columns of open_approvals', async () => {
  const { fields } = await query('SELECT * FROM open_approvals')
  const documented = rowsOf('docs/sql.md').flatMap(([columns]) => spansOf(columns))
  expect(documented).toEqual(fields.map(({ name }) => name))
})

describe('the verifier on the receipts page', () => {
  let lines

  beforeAll(async () => {
    writeFileSync(inProject('public.pem'), readFileSync(join(gate.data, 'keys/signing.pub.pem')))
    lines = (await printedBy('holdpoint', ['receipts', 'export'], {})).split('\n')
  })

  function verify(log) {
    writeFileSync(inProject('log.jsonl'), log.join('\n'))
    return run('node', ['verify.mjs', 'log.jsonl', 'public.pem'])
  }

  test('reaches the tip that the gate does', async () => {
    const [{ receipts, hash }] = (await (await gate.connect('auditor', 'ada')).verifyDurableReceipts()).streams
    expect(await verify(lines)).toEqual({ stdout: `main is intact up to ${receipts}: ${hash}` })
  })

  // The log begins with one commit of three receipts, for an action that asks.
  const signature = /"signature":"[\w-]+"/
  test.each([
    ['an edited receipt', () => lines.with(0, lines[0].replace('"sam"', '"eve"')), 'main 1 was changed'],
    ['a dropped receipt', () => lines.toSpliced(1, 1), 'main 2 is missing'],
    ['a field after the hash', () => lines.with(0, lines[0].replace(/}$/, ',"type":"x"}')), 'main 1 was changed'],
    [
      "another commit's signature",
      () => lines.with(2, lines[2].replace(signature, signature.exec(lines.at(-1))[0])),
      'main 3 is forged',
    ],
    ['an unsigned tail', () => lines.slice(0, 2), 'main 2 is not signed'],
  ])('refuses %s', async (_, tamper, message) => {
    expect((await verify(tamper())).failure).toContain(message)
  })
})
