export { openAdminPort } from './admin-port.js'
export { readyWhile } from './readiness.js'
export { registry, scrape } from './registry.js'
