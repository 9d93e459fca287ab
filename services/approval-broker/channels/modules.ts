import type { Config } from '#config'
import { messageOf } from '#protocol'
import type { ChannelName } from '#rules'
import type { ChannelModule, Diagnosis } from './channel.js'

/** A channel's libraries are loaded only if it is configured. */
const modules: Record<ChannelName, () => Promise<ChannelModule>> = {
  slack: () => import('./slack/index.js'),
  email: () => import('./email/index.js'),
  ciba: () => import('./ciba/index.js'),
}

export function loadChannels({ settings }: Config): Promise<(readonly [ChannelName, ChannelModule])[]> {
  const names = (Object.keys(modules) as ChannelName[]).filter((name) => settings.channels[name])
  return Promise.all(names.map(async (name) => [name, await modules[name]()] as const))
}

export async function diagnoseChannels(config: Config): Promise<(Diagnosis & { channel: string })[]> {
  const diagnoses = (await loadChannels(config)).map(async ([channel, module]) => {
    const found = await module
      .diagnose(config)
      .catch((error: unknown) => [{ check: 'settings', ok: false, detail: messageOf(error) }])
    return found.map((diagnosis) => ({ channel, ...diagnosis }))
  })
  return (await Promise.all(diagnoses)).flat()
}
