import type { Metric } from 'prom-client'
import { registry } from './registry.js'

// prom-client sorts and hashes the labels at each observation. These two find a series once, and then add plain numbers.

interface Sample {
  metricName?: string
  labels: Record<string, string | number>
  value: number
}

interface Series {
  samples(name: string, labels: Sample['labels']): Sample[]
}

export class Count implements Series {
  value = 0

  samples(_name: string, labels: Sample['labels']): Sample[] {
    return [{ labels, value: this.value }]
  }
}

export class Spread implements Series {
  private readonly counts: number[]
  private sum = 0

  constructor(private readonly bounds: number[]) {
    this.counts = Array<number>(bounds.length + 1).fill(0)
  }

  observe(value: number): void {
    let bucket = 0
    while (bucket < this.bounds.length && value > this.bounds[bucket]!) bucket++
    this.counts[bucket]!++
    this.sum += value
  }

  samples(name: string, labels: Sample['labels']): Sample[] {
    let total = 0
    const buckets = this.counts.map((count, bucket) => ({
      metricName: `${name}_bucket`,
      labels: { le: this.bounds[bucket] ?? '+Inf', ...labels },
      value: (total += count),
    }))
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels, value: this.sum },
      { metricName: `${name}_count`, labels, value: total },
    ]
  }
}

/** Gives the series that has these values for its labels, which starts at zero. Keep it to save the look-up. */
type Family<Each> = (...values: string[]) => Each

function family<Each extends Series>(
  about: { name: string; help: string; type: string },
  labelNames: string[],
  create: () => Each,
): Family<Each> {
  const all = new Map<string, { labels: Sample['labels']; series: Each }>()
  const values = (): Sample[] => [...all.values()].flatMap(({ labels, series }) => series.samples(about.name, labels))
  registry.registerMetric({ ...about, get: () => ({ ...about, values: values() }) } as unknown as Metric)
  return (...given) => {
    const key = given.join('\n')
    const known = all.get(key)
    if (known) return known.series
    const series = create()
    all.set(key, { labels: Object.fromEntries(labelNames.map((label, index) => [label, given[index]!])), series })
    return series
  }
}

export function counter(name: string, help: string, labelNames: string[]): Family<Count> {
  return family({ name, help, type: 'counter' }, labelNames, () => new Count())
}

export function histogram(name: string, help: string, labelNames: string[], bounds: number[]): Family<Spread> {
  return family({ name, help, type: 'histogram' }, labelNames, () => new Spread(bounds))
}

export const LATENCY_BOUNDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10]
