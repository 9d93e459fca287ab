/** A process warning, or a line on the console in a runtime that has no process. */
export function emitWarning(code: string, message: string): void {
  if (typeof globalThis.process?.emitWarning === 'function') process.emitWarning(message, { code })
  else console.warn(`[${code}] ${message}`)
}
