import { pino, type Logger, type LoggerOptions } from 'pino'
import { traceIdOf } from '#telemetry'
import { note } from '../output.js'

const ACTION_ID = /\bact_[a-z][a-z0-9-]*_[0-9a-f]{24}\b/

type Fields = Record<string, string | number | undefined>

/** Every line gets a service, and one that is about an action gets that action's id and its trace's. */
function shaped(service: string): LoggerOptions {
  return {
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
    hooks: {
      logMethod(given, write) {
        const [fields, message] = (typeof given[0] === 'string' ? [{}, given[0]] : given) as [Fields, string?]
        const actionId = ACTION_ID.exec(`${fields.actionId} ${message}`)?.[0]
        const own = this.bindings().service ? undefined : service
        write.call(this, { service: own, ...fields, actionId, traceId: actionId && traceIdOf(actionId) }, message)
      },
    },
  }
}

/** A person at a terminal sees the gate start and stop, and needs no line for each step of that. */
function writePlainly(line: string): void {
  const { level, time, msg, service, event, frames, ...fields } = JSON.parse(line) as Fields
  if (event && Number(level) < 40) return
  const details = Object.entries(fields).map(([name, value]) => ` ${name}=${value}`)
  const lead = Number(level) >= 50 ? 'Error: ' : Number(level) >= 40 ? 'Warning: ' : ''
  note(`${lead}${msg}${details.length > 0 ? ` (${details.join('').trim()})` : ''}${frames ? `\n${frames}` : ''}`)
}

/** Logs go to standard error: JSON lines for a machine, or plain ones for a person. */
export function createLog(asJson: boolean, service = 'holdpoint'): Logger {
  const options = { level: process.env.HOLDPOINT_LOG_LEVEL || 'info', base: undefined }
  return asJson ? pino({ ...options, ...shaped(service) }, process.stderr) : pino(options, { write: writePlainly })
}
