import { execFile } from 'node:child_process'

/** Runs a program and returns what it printed. A failure carries the program's own last words. */
export function output(program: string, args: string[], { cwd = '.', timeoutMs = 180_000 } = {}): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(program, args, { cwd, timeout: timeoutMs }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout)
      const lastWords = stderr.trim().split('\n').slice(-3).join(' ')
      const reason = error.killed ? `no result after ${timeoutMs / 1000} s` : lastWords || error.message.trim()
      reject(new Error(`${program} failed: ${reason}`, { cause: error }))
    })
  })
}
