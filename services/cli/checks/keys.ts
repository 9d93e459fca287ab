import { keysOf, type ServiceName } from '#keys'
import type { DataFolder } from '../data-folder.js'
import { checksOf, type Check } from './check.js'

const { pass, fail } = checksOf('keys')

export function checkKeys(folder: DataFolder, services: readonly ServiceName[]): Check[] {
  if (!folder.keys.exists) {
    const remedy = 'Make them with `holdpoint keys init` and back them up, or pass --data.'
    return [fail('files', `There are no keys in ${folder.keys.path}.`, remedy)]
  }
  const files = [...new Set(services.flatMap(keysOf))]
  const faults = files.flatMap((file) => {
    try {
      folder.ownKeys().read(file)
      return []
    } catch (error) {
      return fail(file, error, 'A service that has only its own keys is checked with `doctor --service NAME`.')
    }
  })
  return faults.length > 0 ? faults : [pass('files', `${files.length} keys in ${folder.keys.path} belong together`)]
}
