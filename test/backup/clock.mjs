// Loaded into a gate before its own code. Each SIGUSR2 moves its clock on by two hours.
let aheadMs = 0
const RealDate = Date
const now = () => RealDate.now() + aheadMs

globalThis.Date = new Proxy(RealDate, {
  construct: (_target, given) => (given.length > 0 ? new RealDate(...given) : new RealDate(now())),
  get: (target, name) => (name === 'now' ? now : target[name]),
})

process.on('SIGUSR2', () => {
  aheadMs += 2 * 3_600_000
  process.stderr.write('The clock has moved\n')
})
