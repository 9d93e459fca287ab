// Loaded into each service of a campaign, which sends it the conditions to run under.
import { MsgHdrsImpl } from 'nats'

let conditions = JSON.parse(process.env.FAULT_CONDITIONS)
process.on('message', (message) => (conditions = message))

const TrueDate = Date
const now = () => TrueDate.now() + conditions.skewMs
globalThis.Date = new Proxy(TrueDate, {
  construct: (target, given, made) => Reflect.construct(target, given.length > 0 ? given : [now()], made),
  get: (target, name) => (name === 'now' ? now : target[name]),
})

const { set } = MsgHdrsImpl.prototype
MsgHdrsImpl.prototype.set = function (name, ...rest) {
  if (conditions.hasFence || name !== 'Nats-Expected-Last-Sequence') set.call(this, name, ...rest)
}
