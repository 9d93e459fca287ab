// Packs @holdpoint/client from the built files of holdpoint, into the folder given (default: the working folder).
import { execFileSync } from 'node:child_process'
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'

const ENTRIES = ['.', './vercel-ai', './openai-agents', './langgraph', './mastra']
// As published, this would be half of the install. It needs no other package, and goes inside without its sources
// and CommonJS build.
const BUNDLED = 'tar'
const IMPORT = /(?:\bfrom |\bimport ?\(?)['"](#[\w-]+|@[\w.-]+\/[\w.-]+|\w[\w.-]*)(?:\/[^'"]*)?['"]/g

const root = join(import.meta.dirname, '..')
const whole = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
const pick = (object, keys) => Object.fromEntries(Object.entries(object).filter(([key]) => keys.includes(key)))
const exported = pick(whole.exports, ENTRIES)

// A set's loop also visits what is added to it, so this reaches every lib that the entries do.
const libs = new Set(Object.values(exported).map((entry) => entry.default.split('/').at(-2)))
const packages = []
const folder = mkdtempSync(join(tmpdir(), 'holdpoint-client-'))
try {
  for (const lib of libs) {
    const built = join(root, 'dist/libs', lib)
    cpSync(built, join(folder, 'dist/libs', lib), { recursive: true })
    for (const file of readdirSync(built, { recursive: true }).filter((name) => /\.[jt]s$/.test(name))) {
      for (const [, name] of readFileSync(join(built, file), 'utf8').matchAll(IMPORT)) {
        if (name.startsWith('#')) libs.add(name.slice(1))
        else packages.push(name)
      }
    }
  }
  const filter = (path) => !/\.map$|\/dist\/commonjs$|\/tar\/src$/.test(path)
  cpSync(join(root, 'node_modules', BUNDLED), join(folder, 'node_modules', BUNDLED), { recursive: true, filter })
  const manifest = {
    name: '@holdpoint/client',
    description: "Holdpoint's SDK and framework adapters, without the server.",
    ...pick(whole, ['version', 'license', 'type', 'engines', 'imports', 'peerDependencies', 'peerDependenciesMeta']),
    exports: { ...exported, './package.json': './package.json' },
    dependencies: pick(whole.dependencies, packages),
    bundleDependencies: [BUNDLED],
  }
  writeFileSync(join(folder, 'package.json'), JSON.stringify(manifest, null, 2))
  cpSync(join(root, 'LICENSE'), join(folder, 'LICENSE'))
  // The pages that it links to are in the other package.
  const page = readFileSync(join(root, 'docs/client.md'), 'utf8').replace(/\[([^\]]+)\]\((?!#|https?:)[^)]+\)/g, '$1')
  writeFileSync(join(folder, 'README.md'), `${page}\nThe whole manual is in the \`docs\` folder of \`holdpoint\`.\n`)
  const destination = resolve(process.argv[2] ?? '.')
  const name = execFileSync('npm', ['pack', '--silent', '--pack-destination', destination], { cwd: folder })
  console.log(join(destination, String(name).trim()))
} finally {
  rmSync(folder, { recursive: true, force: true })
}
