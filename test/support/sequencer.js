import { relative } from 'node:path'
import Sequencer from '@jest/test-sequencer'

/** The longest first. */
const LONG = [
  'package/install',
  'faults/',
  'runs/pool',
  'deploy/',
  'backup/',
  'ledger/',
  'connections/connections',
  'embedded/postgres-recovery',
  'adapters/frameworks',
  'channels/slack-socket',
  'cli/',
  'package/',
  'promises/',
]

function rankOf({ path, context }) {
  const name = relative(context.config.roots[0], path)
  const rank = LONG.findIndex((start) => name.startsWith(start))
  return rank < 0 ? LONG.length : rank
}

/** On a fresh machine Jest goes by a file's size, so the longest tests, which are short to write, would start last and end alone. */
export default class LongFirst extends Sequencer {
  sort(tests) {
    return super.sort(tests).sort((a, b) => rankOf(a) - rankOf(b))
  }
}
