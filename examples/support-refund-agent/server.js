import { connect } from 'holdpoint'
import { createApp } from './app.js'

const missing = ['HOLDPOINT_URL', 'HOLDPOINT_TOKEN', 'APP_TOKEN'].filter((name) => !process.env[name])
if (missing.length > 0) {
  console.error(`Set ${missing.join(' and ')}.`)
  process.exit(1)
}

const { APP_TOKEN, MODEL, HOST = '127.0.0.1', PORT = 3000 } = process.env
const gate = await connect()
const server = createApp({ gate, appToken: APP_TOKEN, model: MODEL }).listen(PORT, HOST, (error) => {
  if (error) throw error
  console.log(`Listening on http://${HOST}:${server.address().port}`)
})
process.once('SIGTERM', () => server.close(() => gate.close()))
