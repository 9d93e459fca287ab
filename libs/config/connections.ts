import type { ConnectionConfig } from '#rules'
import { callback } from './fields.js'

export const connectionSchema = callback<ConnectionConfig>()
