// DBOS at its fastest: the library in the driver's own process, with no HTTP, no queue and no tracing.
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { rateAndLatency, sampleInput } from '../measure.mjs'

const { folder, load, url } = JSON.parse(process.argv[2])
const { DBOS } = createRequire(join(folder, 'index.js'))('@dbos-inc/dbos-sdk')

const tool = () => DBOS.runStep(async () => 'ok', { name: 'tool' })
const allowedFlow = DBOS.registerWorkflow(tool, { name: 'allowed' })
const askedFlow = DBOS.registerWorkflow(async () => ((await DBOS.recv('vote', 600)) ? tool() : 'denied'), {
  name: 'asked',
})

DBOS.setConfig({
  name: 'refunds',
  systemDatabaseUrl: url,
  systemDatabasePoolSize: 32,
  runAdminServer: false,
  enableOTLP: false,
  logLevel: 'error',
})
await DBOS.launch()

const allowed = () => allowedFlow(sampleInput(load.noteLength))

async function approval() {
  // This resolves once the workflow is durable.
  const workflow = await DBOS.startWorkflow(askedFlow)(sampleInput(load.noteLength))
  await DBOS.send(workflow.workflowID, true, 'vote')
  return workflow.getResult()
}

const result = { approval: await rateAndLatency(approval, load), allowed: await rateAndLatency(allowed, load) }
console.log(JSON.stringify(result))
await DBOS.shutdown()
process.exit()
