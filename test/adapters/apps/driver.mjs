// Runs a page's code, which lies in the working folder beside its app.mjs, one job for each message.
import { pathToFileURL } from 'node:url'

const page = await import(pathToFileURL('page.mjs'))
const { disk, seen } = await import(pathToFileURL('app.mjs'))

process.on('message', async ({ step, chat, user, prompt, saved }) => {
  disk.write(saved)
  const answer = await page[step](chat, user, prompt).then(
    (text) => ({ text }),
    (error) => ({ error: error.stack }),
  )
  process.send({ ...answer, refunds: seen.refunds.splice(0), pending: seen.pending.splice(0), saved: disk.read() })
})
process.on('disconnect', () => process.exit())
process.send({})
