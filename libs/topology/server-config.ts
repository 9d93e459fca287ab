import type { KeyFolder } from '#keys'
import { accountsConfig } from './accounts.js'

/** The whole configuration of a nats-server, embedded or deployed. It holds secrets. */
export function natsConfig(keys: KeyFolder, { storeDir, listen }: { storeDir: string; listen: string }): string {
  const config = {
    listen,
    max_payload: 4 * 1024 * 1024,
    max_control_line: 16 * 1024,
    ping_interval: '20s',
    jetstream: {
      store_dir: storeDir,
      sync_interval: 'always',
      cipher: 'aes',
      key: keys.read('jetstream.key'),
      // Streams reserve their byte limits against these, so they are set past any disk. The limits that count are the streams'.
      max_file_store: 2 ** 50,
      max_memory_store: 2 ** 32,
    },
    ...accountsConfig(keys),
  }
  return `${JSON.stringify(config, null, 2)}\n`
}
