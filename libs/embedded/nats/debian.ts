import { existsSync } from 'node:fs'
import { mkdir, mkdtemp, readdir, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { output } from '../command.js'

const SUITE = 'trixie'
const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg'
const DEBIAN_SUITE = /^(bullseye|bookworm|trixie|forky|duke|sid|(old)*stable|testing|unstable)(-updates)?$/

export function isDebian(): boolean {
  return existsSync('/etc/debian_version') && existsSync(KEYRING)
}

/** Unpacks Debian 13's nats-server, which also runs on Debian 12. It needs no root and changes no system state. */
export async function unpackDebianPackage(staging: string): Promise<string> {
  let failure: unknown
  for (const mirror of await mirrors()) {
    try {
      return await unpackFrom(mirror, await mkdtemp(join(staging, 'apt-')))
    } catch (error) {
      failure ??= error
    }
  }
  throw failure instanceof Error ? failure : new Error("apt's sources name no Debian mirror")
}

/** The mirrors in apt's sources. `--no-release-info` lists them even if `apt-get update` has never run. */
async function mirrors(): Promise<Set<string>> {
  const format = ['--format', '$(RELEASE) $(REPO_URI)']
  const listed = await output('apt-get', ['indextargets', '--no-release-info', ...format, 'Component: main'])
  const targets = listed.split('\n').flatMap((line) => {
    const [suite = '', uri] = line.split(' ')
    return uri && DEBIAN_SUITE.test(suite) ? [{ suite, uri }] : []
  })
  // Other vendors name their suites after Debian's too, but hardly any has an "-updates" suite.
  const likeliest = targets.filter(({ suite }) => suite.endsWith('-updates'))
  return new Set([...likeliest, ...targets].map(({ uri }) => uri))
}

async function unpackFrom(mirror: string, folder: string): Promise<string> {
  const options = await privateApt(mirror, folder)
  await output('apt-get', [...options, 'update'])
  await output('apt-get', [...options, 'download', 'nats-server'], { cwd: folder })
  const archive = (await readdir(folder)).find((name) => name.endsWith('.deb'))
  if (!archive) throw new Error('apt-get downloaded no package')
  await output('dpkg-deb', ['-x', archive, 'root'], { cwd: folder })
  return join(folder, 'root/usr/sbin/nats-server')
}

/** Options that keep the system's proxies and credentials, but none of its sources, pins, state or hooks. */
async function privateApt(mirror: string, folder: string): Promise<string[]> {
  const at = (name: string): string => join(folder, name)
  for (const name of ['lists/partial', 'cache', 'none']) await mkdir(at(name), { recursive: true })
  await writeFile(at('empty'), '')
  await writeFile(at('sources.list'), `deb [signed-by=${KEYRING} target=Packages] ${mirror} ${SUITE} main\n`)
  // A list of hooks can be emptied only from a file, and the one given with -c is read after the system's.
  await writeFile(at('apt.conf'), '#clear APT::Update;\n#clear APT::Default-Release;\n#clear APT::Architectures;\n')
  const settings = {
    'Dir::State': folder,
    'Dir::State::lists': at('lists'),
    'Dir::State::status': at('empty'),
    'Dir::Cache': at('cache'),
    'Dir::Cache::archives': at('cache'),
    'Dir::Cache::pkgcache': '',
    'Dir::Cache::srcpkgcache': '',
    'Dir::Etc::sourcelist': at('sources.list'),
    'Dir::Etc::sourceparts': at('none'),
    'Dir::Etc::preferences': at('empty'),
    'Dir::Etc::preferencesparts': at('none'),
    'APT::Update::Error-Mode': 'any',
    'APT::Get::AllowUnauthenticated': 'false',
    'Acquire::AllowInsecureRepositories': 'false',
    'Acquire::Retries': '1',
  }
  return ['-qq', '-c', at('apt.conf'), ...Object.entries(settings).flatMap(([key, value]) => ['-o', `${key}=${value}`])]
}
