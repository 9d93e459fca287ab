export { answerEach, settleEach, type Call, type Delivery } from './call.js'
export { JetStreamServer } from './jetstream-server.js'
export { unpack } from './unpack.js'
export { framesOf, toWireError } from './wire-error.js'
