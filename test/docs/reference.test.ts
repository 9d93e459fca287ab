import { existsSync, readdirSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { describe, expect, test } from '@jest/globals'
import { Command } from 'commander'
import { Gate } from '#client'
import * as sdk from '#holdpoint'
import { actionStatuses, CALLS_PATH, operations, roles } from '#protocol'
import { configSchema } from '../../dist/libs/config/schema.js'
import { statusOfError } from '../../dist/services/gateway/http/statuses.js'
import { blocks, filesIn, pages, proseOf, read, ROOT, rowsOf, spansOf } from './pages.js'

const ts = createRequire(import.meta.url)('typescript')
const sources = [...filesIn('libs', '.ts'), ...filesIn('services', '.ts')].map(read).join('\n')
const inSources = (pattern) => [...sources.matchAll(pattern)].map(([, match]) => match)

function expectNamed(page, names) {
  const spans = spansOf(proseOf(page)).map((span) => span.replace(/\(.*/, ''))
  expect(names.length).toBeGreaterThan(0)
  expect(names.filter((name) => !spans.includes(name))).toEqual([])
}

/** The rows whose first cell is one name, by that name. */
function entriesOf(page, pattern) {
  const rows = rowsOf(page).map(([first, ...cells]) => [pattern.exec(first)?.[1], cells])
  return Object.fromEntries(rows.filter(([name]) => name))
}

/** A type that a lib exports, and the checker that can take it apart. */
function exportedType(lib, name) {
  const file = join(ROOT, `dist/libs/${lib}/index.d.ts`)
  const options = { module: ts.ModuleKind.NodeNext, lib: ['lib.es5.d.ts'], types: [], strict: true }
  const program = ts.createProgram([file], options)
  const checker = program.getTypeChecker()
  const symbol = checker.tryGetMemberInModuleExports(name, checker.getSymbolAtLocation(program.getSourceFile(file)))
  return { checker, type: checker.getDeclaredTypeOfSymbol(symbol) }
}

describe('the pages', () => {
  const linksOf = (page) => [...proseOf(page).matchAll(/\]\((?!\w+:)([^)]+)\)/g)].map(([, link]) => link)
  const anchorsOf = (page) =>
    [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )

  test.each(pages)('the relative links of %s resolve', (page) => {
    const broken = linksOf(page).filter((link) => {
      const [path, anchor] = link.split('#')
      const target = path ? join(dirname(page), path) : page
      return !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor))
    })
    expect(broken).toEqual([])
  })

  test('the README links to every page', () => {
    expect(linksOf('README.md')).toEqual(expect.arrayContaining(pages.slice(1)))
  })

  test('no example escapes the tests by a mistyped fence', () => {
    const isKnown = ({ language, mark }) => language !== 'typescript' && /^(|run|output|file=[\w.-]+)$/.test(mark)
    expect(blocks.filter((block) => !isKnown(block)).map(({ place }) => place)).toEqual([])
  })
})

describe('the reference agrees with the source on', () => {
  test('error codes and their HTTP statuses', () => {
    const codes = exportedType('protocol', 'ErrorCode').type.types.map(({ value }) => value)
    const documented = entriesOf('docs/errors.md', /^`(\w+)`$/)
    expect(Object.keys(documented).sort()).toEqual(codes.sort())
    for (const [code, [status, meaning]] of Object.entries(documented))
      if (meaning) expect([code, Number(status)]).toEqual([code, statusOfError(code)])
  })

  test('receipt types and their fields', () => {
    const { checker, type } = exportedType('lifecycle', 'EventData')
    const nameOf = ({ name, flags }) => (flags & ts.SymbolFlags.Optional ? `${name}?` : name)
    const fieldsOf = (receipt) => checker.getTypeOfSymbol(receipt).getProperties().map(nameOf).sort()
    const documented = Object.entries(entriesOf('docs/receipts.md', /^`([a-z]+\.\w+)`$/))
    expect(
      Object.fromEntries(documented.map(([name, [fields]]) => [name, spansOf(fields.replace(/\(.*?\)/g, '')).sort()])),
    ).toEqual(Object.fromEntries(type.getProperties().map((receipt) => [receipt.name, fieldsOf(receipt)])))
  })

  test('HTTP routes, with their operations and roles', () => {
    const documented = entriesOf('docs/http.md', /^`((?:GET|POST) \S+)`$/)
    const routes = [
      ...Object.values(operations).map(({ method, path }) => `${method} ${path}`),
      ...inSources(/server\.get\('([^']+)'/g).map((path) => `GET ${path}`),
      `POST ${CALLS_PATH}/:operation`,
    ]
    expect(Object.keys(documented).sort()).toEqual(routes.sort())
    const rows = rowsOf('docs/http.md').map((cells) => cells.slice(0, 3))
    for (const [name, { method, path, roles: allowed, wholeLog }] of Object.entries(operations)) {
      const who = allowed.length === roles.length ? 'any' : allowed.join(', ')
      expect(rows).toContainEqual([`\`${method} ${path}\``, `\`${name}\``, wholeLog ? `${who} †` : who])
    }
  })

  test('commands and their options', async () => {
    const program = new Command()
    for (const file of filesIn('dist/services/cli/commands', '.js')) {
      const module = await import(join(ROOT, file))
      for (const name of Object.keys(module)) if (/^add\w+Commands$/.test(name)) module[name](program)
    }
    const usagesOf = (command, path) => [
      ...command.commands.flatMap((child) => usagesOf(child, [...path, child.name()])),
      ...(command.commands.length === 0 || command.registeredArguments.length > 0
        ? [[...path, ...command.options.map(({ long }) => long).sort()].join(' ')]
        : []),
    ]
    const documented = Object.keys(entriesOf('docs/cli.md', /^`([a-z][a-z-]*(?: .*)?)`$/)).map((usage) =>
      [/^[a-z-]+( [a-z]+)?/.exec(usage)[0], ...(usage.match(/--[a-z-]+/g) ?? []).sort()].join(' '),
    )
    expect(documented.sort()).toEqual(usagesOf(program, []).sort())
  })

  test('environment variables', () => {
    expectNamed('docs/cli.md', inSources(/process\.env\.([A-Z_]+)/g))
  })

  test('configuration keys', () => {
    const { agents, approvers, tools, policy } = configSchema.shape
    const objects = [configSchema, policy, agents.valueType, approvers.unwrap().valueType, tools.unwrap().valueType]
    const keys = objects.flatMap(({ shape }) => Object.keys(shape))
    expectNamed('docs/configuration.md', keys)
  })

  test("the SDK's methods and errors", () => {
    const methods = Object.getOwnPropertyNames(Gate.prototype).filter((name) => name !== 'constructor')
    expectNamed('docs/sdk.md', [...methods, ...Object.keys(sdk).filter((name) => name.endsWith('Error'))])
  })

  test('statuses and roles', () => {
    expectNamed('docs/concepts.md', [...actionStatuses, ...roles])
  })
})

test('nest-cli.json describes every service and lib', () => {
  const roots = ['libs', 'services'].flatMap((top) => readdirSync(join(ROOT, top)).map((name) => `${top}/${name}`))
  const described = Object.values(JSON.parse(read('nest-cli.json')).projects).map(({ root }) => root)
  expect(described.sort()).toEqual(roots.sort())
})
