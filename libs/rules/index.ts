export { allow, ask, defineConfig, deny } from './define.js'
export type * from './types.js'
