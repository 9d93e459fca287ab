/* eslint-disable @typescript-eslint/no-require-imports -- this file is CommonJS */
const { readdirSync } = require('node:fs')
const { join } = require('node:path')

const rule = (name, comment, from, to) => ({ name, comment, severity: 'error', from, to })

module.exports = {
  forbidden: [
    rule('resolvable', 'An import that does not resolve would escape every other rule.', {}, { couldNotResolve: true }),
    rule(
      'services-apart',
      'Services reach one another only through NATS.',
      { path: '^services/([^/]+)/', pathNot: '^services/cli/' },
      { path: '^services/', pathNot: '^services/$1/' },
    ),
    rule(
      'cli-hosts-by-index',
      'The command line hosts the other services, and knows only how to start them.',
      { path: '^services/cli/' },
      { path: '^services/', pathNot: '^services/(cli/|[^/]+/index\\.ts$)' },
    ),
    rule('libs-below-services', 'A lib never imports a service.', { path: '^libs/' }, { path: '^services/' }),
    rule(
      'lib-by-index',
      'A lib has one public entry.',
      { path: '^((?:libs|services)/[^/]+)/' },
      { path: '^(libs|dist)/', pathNot: '^($1/|libs/[^/]+/index\\.ts$)' },
    ),
    rule(
      'nats-in-one-lib',
      'Only libs/nats knows the NATS client.',
      { path: '^(libs|services)/', pathNot: '^libs/nats/' },
      { path: 'node_modules/nats/' },
    ),
    rule(
      'lifecycle-pure',
      'The lifecycle uses no framework, package or Node built-in, not even through the protocol.',
      { path: '^libs/lifecycle/' },
      { pathNot: '^libs/(lifecycle|protocol)/', reachable: true },
    ),
    rule(
      'sdk-without-server',
      "`import 'holdpoint'` reaches only these, and so no NestJS, TypeORM or server code.",
      { path: '^libs/holdpoint/' },
      {
        path: '^(libs|services)/|node_modules/',
        pathNot:
          '^libs/(holdpoint|checkpoints|client|nats|protocol|rules)/|node_modules/(ignore|tar|nats|nkeys\\.js|standardwebhooks|@standard-schema)/',
        reachable: true,
      },
    ),
    rule(
      'no-cycles',
      'Only types may import one another in a circle.',
      {},
      { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } },
    ),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default', 'types'] },
    webpackConfig: { fileName: __filename },
  },
}

// package.json maps `#name` to dist/, and the rules are about sources. dependency-cruiser takes aliases only from the
// `resolve` of a webpack configuration, so this file doubles as one; its own schema would refuse an enumerable key.
const libs = join(__dirname, 'libs')
const alias = Object.fromEntries(readdirSync(libs).map((name) => [`#${name}`, join(libs, name, 'index.ts')]))
Object.defineProperty(module.exports, 'resolve', { value: { alias } })
