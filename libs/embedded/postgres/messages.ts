/** What a worker is started for: to create an empty database in `folder`, or, given a socket, to serve it. */
export interface Job {
  folder: string
  socketPath?: string
}

/** What a worker tells its parent. It ends after `failed` and `damaged`; `damaged` blames the files. */
export type Notice = { kind: 'ready' } | { kind: 'problem' | 'failed' | 'damaged'; text: string }
