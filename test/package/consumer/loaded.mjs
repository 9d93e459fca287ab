// Prints the URL of every module that importing the package loads.
import { register } from 'node:module'

const hooks = `
  import { writeSync } from 'node:fs'
  export function load(url, context, next) {
    writeSync(1, url + '\\n')
    return next(url, context)
  }`
register(`data:text/javascript,${encodeURIComponent(hooks)}`)
await import('holdpoint')
