import { spawnSync } from 'node:child_process'
import { afterEach, describe, expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { pino } from 'pino'
import { Histogram, Registry } from 'prom-client'
import { operationNames } from '#protocol'
import { histogram, LATENCY_BOUNDS, registry, startTracing } from '#telemetry'
import { read, ROOT } from '../docs/pages.js'
import { eventually } from '../support/gate.js'
import { samplesOf, startReceiver } from './helpers.js'

test('a histogram reports what prom-client’s own would', async () => {
  const ours = histogram('took', 'Time.', ['name'], LATENCY_BOUNDS)
  const reference = new Registry()
  const options = { name: 'took', help: 'Time.', labelNames: ['name'], buckets: LATENCY_BOUNDS }
  const theirs = new Histogram({ ...options, registers: [reference] })
  const values = fc.oneof(fc.constantFrom(...LATENCY_BOUNDS), fc.double({ min: 0, max: 20, noNaN: true }))
  for (const [name, value] of await fc.sample(fc.tuple(fc.constantFrom('a', '"b\\'), values), {
    seed: 7,
    numRuns: 500,
  })) {
    ours(name).observe(value)
    theirs.observe({ name }, value)
  }
  expect(samplesOf(await registry.getSingleMetricAsString('took'))).toEqual(samplesOf(await reference.metrics()))
})

describe('tracing', () => {
  const warnings = []
  const log = pino({ level: 'warn' }, { write: (line) => warnings.push(JSON.parse(line).msg) })
  const start = (settings) => (Object.assign(process.env, settings), startTracing(log))
  const step = { name: 'step', startMs: 1, endMs: 2 }
  afterEach(() => {
    for (const name of Object.keys(process.env)) if (name.startsWith('OTEL_')) delete process.env[name]
    warnings.length = 0
  })

  test('is not even loaded without an endpoint', () => {
    const script = `
      const loaded = []
      ;(await import('node:module')).registerHooks({ load: (url, context, next) => (loaded.push(url), next(url, context)) })
      await (await import('#telemetry')).startTracing()
      console.log(['prom-client', '@opentelemetry/sdk', '@opentelemetry/exporter'].map((name) => loaded.join().includes(name)))`
    const { stdout } = spawnSync(process.execPath, ['--input-type=module', '-e', script], { cwd: ROOT, env: {} })
    expect(String(stdout)).toBe('[ true, false, false ]\n')
  })

  test.each([
    [{ OTEL_SDK_DISABLED: 'TRUE' }, []],
    [{ OTEL_TRACES_EXPORTER: 'none' }, []],
    [{ OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, [expect.stringContaining('gRPC')]],
    [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'collector:4318' }, [expect.stringContaining('http or https URL')]],
  ])('stays off with %j', async (settings, said) => {
    expect(await start({ OTEL_EXPORTER_OTLP_ENDPOINT: 'http://collector.invalid', ...settings })).toBeUndefined()
    expect(warnings).toEqual(said)
  })

  test.each(['traceidratio', 'parentbased_traceidratio'])('%s keeps or drops a trace whole', async (sampler) => {
    const receiver = await startReceiver()
    const settings = { OTEL_TRACES_SAMPLER: sampler, OTEL_TRACES_SAMPLER_ARG: '0.25' }
    const names = await fc.sample(fc.noBias(fc.uint8Array({ minLength: 12, maxLength: 12 })), { seed: 7, numRuns: 400 })
    for (const [service, isRoot] of [['policy'], ['action-ledger', true]] as [string, true?][]) {
      const { tracerOf, flush } = await start({ OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url, ...settings })
      const tracer = tracerOf(service)
      for (const name of names) tracer(`act_main_${Buffer.from(name).toString('hex')}`, { ...step, isRoot })
      await flush()
    }
    const tracesOf = (isRoot) => receiver.spans.flatMap((span) => (!span.parentSpanId === isRoot ? span.traceId : []))
    await eventually(() => tracesOf(true).length > 0 && tracesOf(false).length > 0).finally(receiver.stop)
    expect(tracesOf(false)).toEqual(tracesOf(true))
    expect(Math.abs(tracesOf(true).length - 100)).toBeLessThan(30)
  })

  test.each([
    [{}, 10],
    [{ OTEL_TRACES_SAMPLER: 'Parentbased_Always_Off' }, 0],
    [{ OTEL_TRACES_SAMPLER: 'always_on', OTEL_TRACES_SAMPLER_ARG: '0' }, 10],
    [{ OTEL_TRACES_SAMPLER: 'traceidratio', OTEL_TRACES_SAMPLER_ARG: '0' }, 0],
    [{ OTEL_TRACES_SAMPLER: 'traceidratio', OTEL_TRACES_SAMPLER_ARG: 'half' }, 10],
    // The first batch leaves at once, and so makes room for one more.
    [{ OTEL_BSP_MAX_QUEUE_SIZE: '3' }, 6],
    [{ OTEL_BSP_MAX_QUEUE_SIZE: '-3' }, 10],
  ])('with %j, sends %i spans of ten', async (settings, count) => {
    const receiver = await startReceiver()
    const { tracerOf, flush } = await start({ OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url, ...settings })
    for (let digit = 0; digit < 10; digit++) tracerOf('policy')(`act_main_${`${digit}f`.repeat(12)}`, step)
    await flush()
    await eventually(() => receiver.spans.length >= count).finally(receiver.stop)
    expect(receiver.spans).toHaveLength(count)
  })

  test('says so when the collector turns spans away', async () => {
    const receiver = await startReceiver(400)
    const { tracerOf, flush } = await start({ OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url })
    tracerOf('policy')(`act_main_${'1'.repeat(24)}`, step)
    await flush()
    await eventually(() => warnings.length > 0).finally(receiver.stop)
    expect(warnings).toEqual([expect.stringContaining('Traces cannot be sent')])
  })
})

test('the dashboard charts the latency of operations that exist', () => {
  const charted = /operation=~\\"([\w|]+)/.exec(read('deploy/monitoring/dashboard.json'))[1].split('|')
  expect(operationNames).toEqual(expect.arrayContaining(charted))
})

describe('the alerts', () => {
  const namesIn = (file, pattern) => [...new Set([...read(file).matchAll(pattern)].map(([, name]) => name))].sort()

  test('each have a test, and an entry in the runbook', () => {
    const alerts = namesIn('deploy/monitoring/alerts.yml', /- alert: (\w+)/g)
    expect(namesIn('test/telemetry/alerts.test.yml', /alertname: (\w+)/g)).toEqual(alerts)
    expect(namesIn('docs/runbook.md', /^\| `(Holdpoint\w+)`/gm)).toEqual(alerts)
  })

  test.each([
    ['check', 'deploy/monitoring/alerts.yml'],
    ['test', 'test/telemetry/alerts.test.yml'],
  ])('pass `promtool %s rules`', (verb, file) => {
    const { error, status, stdout, stderr } = spawnSync('promtool', [verb, 'rules', file], { cwd: ROOT })
    if (error)
      throw new Error('This test needs promtool: `sudo apt-get install prometheus`, or `brew install prometheus`.')
    expect([status, `${stdout}${stderr}`]).toEqual([0, expect.stringContaining('SUCCESS')])
  })
})
