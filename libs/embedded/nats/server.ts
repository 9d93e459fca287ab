import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import { HoldpointError } from '#protocol'
import { type Run, supervise } from '../supervise.js'

/**
 * The shell forks two helpers and then becomes the server.
 *
 * The watcher reads descriptor 3, whose other end closes when this process dies in any way. It then has the server stop,
 * since one that is killed reads all its streams again at the next start, and kills it only after five seconds. The
 * server's pid names the watcher's process group, so it cannot have been reused.
 *
 * The server logs as it stops, and would die of a broken pipe. So it writes to a FIFO that it also holds open for
 * reading, and the other helper passes that on.
 */
const WATCHED = `
  rm -f "$0" && mkfifo "$0" && exec 5<>"$0" 6<"$0" && rm "$0" || exit
  cat <&6 >&2 3<&- 4<&- 5<&- &
  (
    read -r _ <&3; kill -s TERM $$ || exit
    tries=0
    while [ $((tries += 1)) -le 100 ]; do sleep 0.05; kill -s 0 $$ || exit; done
    kill -s KILL $$
  ) >/dev/null 2>&1 4<&- 5<&- 6<&- &
  exec "$@" 2>&5 3<&- 5<&- 6<&-`
const STOP_TIMEOUT_MS = 30_000
const LINES_KEPT = 8
const LINE_PREFIX = /^\[\d+\] (\d[\d/]+ [\d:.]+ )?/
const PROBLEM = /^\[(ERR|FTL|WRN)\]/
/** The last is a stream that the server passes over, and that comes back whole as the services ask for it. */
const NOISE = /plaintext passwords|authentication (error|timeout)|decrypting our stream metafile/i

export interface NatsServerOptions {
  binary: string
  /** It must leave the log on standard error, which is where the server says that it is ready. */
  configFile: string
  /** 0 picks a free port. */
  port: number
  /** The descriptor of the lock on its store, which it then holds until it has stopped. */
  lockFd?: number
  onProblem: (line: string) => void
}

export interface NatsServer {
  port: number
  stop(): Promise<void>
}

/** Runs nats-server on loopback until `stop()` or the end of this process, and restarts it if it dies. */
export async function startNatsServer(options: NatsServerOptions): Promise<NatsServer> {
  const first = await launch(options)
  const { port } = first
  const restart = (): Promise<Run> => launch({ ...options, port })
  return { port, stop: supervise({ name: 'nats-server', first, restart, onProblem: options.onProblem }) }
}

function launch({ binary, configFile, port, lockFd, onProblem }: NatsServerOptions): Promise<Run & { port: number }> {
  // To nats-server, 0 means its default port and -1 a free one.
  const command = [binary, '-c', configFile, '-a', '127.0.0.1', '-p', String(port || -1)]
  // Its own process group keeps a terminal's Ctrl-C from the server, which must outlast the services that use it.
  const child = spawn('/bin/sh', ['-c', WATCHED, `${configFile}.fifo`, ...command], {
    detached: true,
    stdio: ['ignore', 'ignore', 'pipe', 'pipe', lockFd ?? 'ignore'],
  })
  child.once('exit', () => child.stdio[3]?.destroy())
  const ended = new Promise<string>((resolve) => {
    child.on('error', (error) => resolve(error.message))
    child.once('close', (code, signal) => resolve(signal ?? `exit code ${code}`))
  })

  async function stop(): Promise<void> {
    child.kill('SIGTERM')
    const impatience = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS)
    await ended
    clearTimeout(impatience)
  }

  return new Promise((resolve, reject) => {
    const lastLines: string[] = []
    let boundPort = port
    let ready = false
    createInterface({ input: child.stderr! }).on('line', (text) => {
      const line = text.replace(LINE_PREFIX, '')
      // What is fatal during the start goes into the error instead.
      const reportable = PROBLEM.test(line) && !NOISE.test(line) && (ready || !line.startsWith('[FTL]'))
      if (reportable) onProblem(`nats-server: ${line}`)
      if (ready) return
      if (lastLines.push(line) > LINES_KEPT) lastLines.shift()
      boundPort = Number(/Listening for client connections on \S+:(\d+)$/.exec(line)?.[1] ?? boundPort)
      ready = line.endsWith('Server is ready')
      if (ready) resolve({ port: boundPort, ended, stop })
    })
    void ended.then((reason) => reject(startFailure(port, reason, lastLines.join('\n'))))
  })
}

function startFailure(port: number, reason: string, lastLines: string): HoldpointError {
  if (/Error listening on port.*address already in use/.test(lastLines)) {
    const message = `Port ${port} on 127.0.0.1, for NATS, is in use. Stop what holds it, or choose another port.`
    return new HoldpointError('port_in_use', message)
  }
  return new HoldpointError('nats_failed', `nats-server did not start (${reason}):\n${lastLines}`)
}
