import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import * as fs from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { describe, expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { pack, scan, unpack, Workspace } from '#checkpoints'
import { headerOf, paddingOf } from '../../dist/libs/checkpoints/format.js'
import { folderWith, snapshot } from './helpers.js'

const sizesOf = ({ bytes, length }) => ({ bytes, entries: length })
const pathsIn = async (root, exclude) => [...(await scan(root, exclude))].map(({ path }) => path).sort()

function* slices(bytes, size) {
  for (let start = 0; start < bytes.length; start += size) yield bytes.subarray(start, start + size)
}

describe('a round trip', () => {
  const unit = fc.constantFrom(...'ab .-\n\\=*é日😀', 'e\u0301')
  const name = fc
    .oneof(
      fc.string({ unit, minLength: 1, maxLength: 60, size: 'max' }),
      fc.integer({ min: 85, max: 255 }).map((n) => 'n'.repeat(n)),
    )
    .filter((text) => text !== '.' && text !== '..')
  const step = fc.record({
    kind: fc.constantFrom('file', 'file', 'folder', 'symbolic', 'hard'),
    name,
    parent: fc.nat(),
    other: fc.nat(),
    mode: fc.nat(0o7777),
    size: fc.oneof(fc.constantFrom(0, 511, 512, 513, 600_000), fc.nat(3000)),
    at: fc.nat(2e9),
  })

  function build(steps) {
    const root = folderWith()
    const [folders, files] = [[''], []]
    for (const { kind, name, parent, other, mode, size, at } of steps) {
      const folder = folders[parent % folders.length]
      const [path, place] = [folder + name, join(root, folder + name)]
      const file = files[other % files.length]
      if (fs.lstatSync(place, { throwIfNoEntry: false })) continue
      if (kind === 'folder') {
        fs.mkdirSync(place)
        fs.chmodSync(place, mode | 0o700)
        folders.push(`${path}/`)
      } else if (kind === 'symbolic')
        fs.symlinkSync('../'.repeat(folder.split('/').length - 1) + (file ?? 'gone'), place)
      else if (kind === 'hard' && file) fs.linkSync(join(root, file), place)
      else {
        fs.writeFileSync(place, Buffer.alloc(size, path))
        fs.chmodSync(place, mode | 0o400)
        fs.utimesSync(place, at, at)
        files.push(path)
      }
    }
    return root
  }

  test('gives back any workspace as it was, wherever the stream is cut', async () => {
    const property = fc.property(
      fc.array(step, { maxLength: 12 }),
      fc.integer({ min: 100, max: 70_000 }),
      async (steps, cut) => {
        const root = build(steps)
        const entries = await scan(root)
        const workspace = Workspace.at(folderWith())
        await unpack(slices(Buffer.concat([...pack({ root, entries })]), cut), sizesOf(entries), workspace)
        expect(snapshot(workspace.root)).toEqual(snapshot(root))
      },
    )
    await fc.assert(property, { seed: 5, numRuns: 60 })
  })

  test("is a tar that the system's own reads the same", async () => {
    const root = build(await fc.sample(step, { seed: 5, numRuns: 25 }))
    const to = folderWith()
    const input = Buffer.concat([...pack({ state: Buffer.from('[1]'), root, entries: [...(await scan(root))] })])
    execFileSync('tar', ['-xpf', '-', '--delay-directory-restore', '-C', to], { input, stdio: 'pipe' })
    expect(snapshot(join(to, 'workspace'))).toEqual(snapshot(root))
    expect(fs.readFileSync(join(to, 'state.json'), 'utf8')).toBe('[1]')
  })
})

describe('saving', () => {
  test('names everything that could not be restored, unless it is excluded', async () => {
    const root = folderWith({ 'in/file': '' })
    const server = createServer().listen(join(root, 'socket'))
    await once(server, 'listening')
    execFileSync('mkfifo', [join(root, 'fifo')])
    fs.writeFileSync(Buffer.concat([Buffer.from(`${root}/bad`), Buffer.of(0xff)]), '')
    const links = {
      absolute: join(root, 'in/file'),
      up: '../x',
      here: '.',
      around: 'here/..',
      'in/ok': '../in',
      loop: 'loop',
    }
    for (const [path, target] of Object.entries(links)) fs.symlinkSync(target, join(root, path))
    const error = await scan(root).catch((error) => error)
    const kept = await pathsIn(root, ['socket', 'fifo', 'bad*', 'absolute', 'up', 'around']).finally(() =>
      server.close(),
    )

    expect(error.code).toBe('workspace_unsavable')
    expect(Object.fromEntries(error.issues.map(({ path, message }) => [path, message]))).toEqual({
      socket: 'is a socket',
      fifo: 'is a FIFO',
      'bad\ufffd': 'has a name that is not UTF-8',
      absolute: `is a link that leaves the workspace, to ${links.absolute}`,
      up: 'is a link that leaves the workspace, to ../x',
      around: 'is a link that leaves the workspace, to here/..',
    })
    expect(kept).toEqual(['here', 'in', 'in/file', 'in/ok', 'loop'])
  })

  test('excludes as a .gitignore does', async () => {
    const paths = ['a.log', 'keep.log', 'B.LOG', 'out/x', 'src/out', 'src/cache/x', 'src/b.log', 'cache', '...']
    const root = folderWith(Object.fromEntries(paths.map((path) => [path, ''])))
    expect(await pathsIn(root, ['*.log', '!keep.log', '/out', 'cache/'])).toEqual([
      '...',
      'B.LOG',
      'cache',
      'keep.log',
      'src',
      'src/out',
    ])
  })

  test('keeps the contents of a file whose other name is excluded', async () => {
    const root = folderWith({ a: 'shared' })
    fs.linkSync(join(root, 'a'), join(root, 'b'))
    expect([...(await scan(root, ['a']))]).toMatchObject([{ path: 'b', type: 'File', size: 6 }])
  })

  test.each([
    ['grows', (file) => fs.appendFileSync(file, 'more'), 'changed while it was being saved'],
    ['shrinks', (file) => fs.truncateSync(file, 1), 'changed while it was being saved'],
    ['cannot be opened', (file) => fs.rmSync(file), 'cannot be read (ENOENT)'],
  ])('fails, and never truncates, if a file %s', async (_, change, cause) => {
    const root = folderWith({ log: 'text' })
    const entries = await scan(root)
    change(join(root, 'log'))
    expect(() => [...pack({ root, entries })]).toThrow(`log: ${cause}`)
  })
})

test('for a user who is not root, an unreadable file fails the pause, and a read-only folder comes and goes', () => {
  const script = `
    import * as fs from 'node:fs'
    import { pack, scan, unpack, Workspace } from '#checkpoints'
    if (process.getuid() === 0) process.setuid(65534)
    const source = Workspace.at()
    const { root } = source
    fs.mkdirSync(root + '/locked')
    fs.writeFileSync(root + '/locked/file', 'x', { mode: 0o400 })
    fs.chmodSync(root + '/locked', 0o500)
    fs.writeFileSync(root + '/secret', 'x', { mode: 0 })
    const copy = Workspace.at()
    await unpack(pack({ root, entries: [...(await scan(root, ['secret']))] }), { bytes: 1, entries: 2 }, copy)
    const mode = fs.statSync(copy.root + '/locked').mode & 0o777
    const cause = await scan(root).then((entries) => [...pack({ root, entries })]).catch((error) => error.message)
    await Promise.all([source.remove(), copy.remove()])
    console.log(JSON.stringify({ mode, cause, isLeft: fs.existsSync(copy.root) }))`
  const printed = execFileSync(process.execPath, ['--input-type=module', '-e', script], { encoding: 'utf8' })
  const cause = expect.stringContaining('secret: cannot be read (EACCES)')
  expect(JSON.parse(printed)).toEqual({ mode: 0o500, cause, isLeft: false })
})

describe('restoring refuses, and leaves nothing of,', () => {
  const entry = (type, path, target?, size = 0) =>
    Buffer.concat([
      headerOf({ type, mode: 0o755, mtimeMs: 0, size }, path, target),
      Buffer.alloc(size + paddingOf(size)),
    ])
  const file = (path, size = 0) => entry('File', `workspace/${path}`, '', size)
  const link = (path, target) => entry('SymbolicLink', `workspace/${path}`, target)

  test.each(
    [
      ['a path outside', [entry('File', 'beside')], 'outside the workspace'],
      ['a path that climbs', [file('../beside')], 'not in a folder'],
      ['a folder named ..', [entry('Directory', 'workspace/..')], 'not in a folder'],
      ['a file under a link', [link('up', '..'), file('up/beside')], 'not in a folder'],
      ['a file in place of a link', [link('a', 'b'), file('a')], 'EEXIST'],
      ['a link that leaves', [file('a'), link('here', '.'), link('up', 'here/..')], 'leaves the workspace'],
      ['a hard link to outside', [entry('Link', 'workspace/a', 'workspace/../beside')], 'not a file of the workspace'],
      ['a FIFO', [entry('FIFO', 'workspace/a')], 'no file, folder or link'],
      ['more bytes than recorded', [file('a', 6), file('b', 6)], 'more than is on record', { bytes: 10 }],
      ['more entries than recorded', [file('a'), file('b')], 'more than is on record', { entries: 1 }],
      ['less than recorded', [file('a')], 'less than is on record', { entries: 2 }],
      ['an archive that is cut short', [file('a', 5000).subarray(0, 600)], 'cut short', { bytes: 5000 }],
    ].map(([what, parts, cause, sizes]) => ({ what, parts, cause, sizes })),
  )('$what', async ({ parts, cause, sizes }) => {
    const parent = folderWith({ beside: 'untouched' })
    const workspace = Workspace.at(join(parent, 'to'))
    const recorded = { bytes: 0, entries: parts.length, ...sizes }
    await expect(unpack([...parts, Buffer.alloc(1024)], recorded, workspace)).rejects.toThrow(cause)
    await workspace.remove()
    expect(snapshot(parent)).toMatchObject([{ path: 'beside', holds: btoa('untouched') }, { path: 'to' }])
  })
})
