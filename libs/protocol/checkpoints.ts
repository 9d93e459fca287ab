import { HoldpointError } from './errors.js'

export interface CheckpointProgress {
  phase: 'saving' | 'downloading' | 'restoring'
  doneBytes: number
  totalBytes: number
}

/** What to save with a request, so that another process can continue it. */
export interface CheckpointRequest {
  /** Any JSON. */
  state?: unknown
  /** A folder. */
  workspace?: string
  /** What to leave out of the workspace, written as in a `.gitignore`. */
  exclude?: string[]
  onProgress?: (progress: CheckpointProgress) => void
}

/** What is on record of a checkpoint. */
export interface Checkpoint {
  /** The hex SHA-256 of the compressed archive. */
  digest: string
  /** The size of the state and the files. */
  bytes: number
  /** The size of the compressed archive. */
  storedBytes: number
  /** How many files, folders and links the workspace has. Absent when there is no workspace. */
  entries?: number
}

/** An archive whose chunks have all been sent. */
export interface Upload extends Checkpoint {
  uploadId: string
}

export function checkpointTooLarge(maxBytes: number, more = ''): HoldpointError {
  const message = `The checkpoint is larger than checkpointMaxBytes, which is ${formatBytes(maxBytes)}${more}`
  return new HoldpointError('checkpoint_too_large', message)
}

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10))
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`
}

/** Where an action's checkpoint goes. Without `workspace`, into a temporary folder that lasts as long as the tool runs. */
export type RestoreOptions = Pick<CheckpointRequest, 'workspace' | 'onProgress'>
