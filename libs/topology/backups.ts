import { deriveKey, type KeyFolder } from '#keys'
import type { BucketSpec, Permissions } from '#nats'
import type { Shelf } from './streams.js'

export const BACKUP_USER = 'backup'

/** How long a backup that has died goes on holding up the sweepers. */
export const HOLD_MS = 60_000

export function holdSubject(backupId: string): string {
  return `holdpoint.backups.${backupId}`
}

/** Each backup that is running keeps a message here. */
export const holdStream: Shelf = {
  name: 'HP_BACKUPS',
  subjects: [holdSubject('*')],
  storage: 'file',
  retention: 'limits',
  maxAgeMs: HOLD_MS,
}

/** It exists from a restore's first change until its last, and stays empty. */
export const restoringStream: Shelf = {
  name: 'HP_RESTORING',
  subjects: ['holdpoint.restoring'],
  storage: 'file',
  retention: 'limits',
}

export const lossBucket: BucketSpec = { name: 'HP_LOSSES', storage: 'file' }

/** This user reads and deletes whole streams, so its password follows from the key that encrypts them, which no service has. */
export function backupPassword(keys: KeyFolder): string {
  return deriveKey(keys.read('jetstream.key'), 'nats backup').export().toString('hex')
}

export function backupUser(keys: KeyFolder): { user: string; password: string; permissions: Permissions } {
  const verbs = ['NAMES', 'CREATE.*', 'INFO.*', 'MSG.GET.*', 'SNAPSHOT.*', 'RESTORE.*', 'PURGE.*', 'DELETE.*']
  const publish = [
    ...verbs.map((verb) => `$JS.API.STREAM.${verb}`),
    '$JS.API.INFO',
    '$JS.API.DIRECT.GET.>',
    '$JS.SNAPSHOT.>',
    `$KV.${lossBucket.name}.>`,
    'holdpoint.>',
  ]
  const permissions = { publish, subscribe: [`_INBOX_${BACKUP_USER}.>`] }
  return { user: BACKUP_USER, password: backupPassword(keys), permissions }
}
