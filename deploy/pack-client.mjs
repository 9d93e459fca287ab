// Packs @holdpoint/client from the built files of holdpoint, into the folder given (default: the working folder).
import { execFileSync } from 'node:child_process'
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'

const ENTRIES = ['.', './vercel-ai', './openai-agents', './langgraph', './mastra']
// As published, this would be half of the install. It goes inside, without its source maps and CommonJS build.
const BUNDLED = ['tar']
const IMPORT = /(?:\bfrom |\bimport ?\(?)['"](#[\w-]+|@[\w.-]+\/[\w.-]+|\w[\w.-]*)(?:\/[^'"]*)?['"]/g

const root = fileURLToPath(new URL('..', import.meta.url))
const whole = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
const pick = (object, keys) => Object.fromEntries(Object.entries(object).filter(([key]) => keys.includes(key)))
const exported = pick(whole.exports, ENTRIES)

/** Copies a package as it is installed here, and those that it needs, unless they are nested in it. */
function bundle(name, folder) {
  const source = join(root, 'node_modules', name)
  const filter = (path) => !/\.map$|\/dist\/commonjs$/.test(path)
  cpSync(source, join(folder, 'node_modules', name), { recursive: true, filter })
  const { dependencies = {} } = JSON.parse(readFileSync(join(source, 'package.json'), 'utf8'))
  for (const needed of Object.keys(dependencies))
    if (!existsSync(join(source, 'node_modules', needed))) bundle(needed, folder)
}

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
  for (const name of BUNDLED) bundle(name, folder)
  const manifest = {
    name: '@holdpoint/client',
    description: "Holdpoint's SDK and framework adapters, without the server.",
    ...pick(whole, ['version', 'license', 'type', 'engines', 'imports', 'peerDependencies', 'peerDependenciesMeta']),
    exports: { ...exported, './package.json': './package.json' },
    dependencies: pick(whole.dependencies, packages),
    bundleDependencies: BUNDLED,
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
