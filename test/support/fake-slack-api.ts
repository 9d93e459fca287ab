import { areValidBlocks, isValidView } from './fake-slack-blocks.js'

export const BOT = { user: 'UBOT', bot_id: 'BBOT' }
export const TEAM = 'TACME'

export class ApiError extends Error {}

function fail(error) {
  throw new ApiError(error)
}

const HISTORY = { C: 'channels:history', G: 'groups:history', D: 'im:history' }
const LISTING = { public_channel: 'channels:read', private_channel: 'groups:read' }

/** The scopes that each call needs. */
export const scopesFor = {
  'auth.test': () => [],
  'apps.connections.open': () => [],
  'views.open': () => [],
  'chat.postMessage': () => ['chat:write'],
  'chat.update': () => ['chat:write'],
  'chat.postEphemeral': () => ['chat:write'],
  'conversations.open': () => ['im:write'],
  'conversations.history': ({ channel }) => (channel ? [HISTORY[channel[0]]] : Object.values(HISTORY)),
  'conversations.replies': (args) => scopesFor['conversations.history'](args),
  'users.conversations': ({ types }) => types?.split(',').map((type) => LISTING[type]) ?? Object.values(LISTING),
  'users.info': () => ['users:read'],
  'users.lookupByEmail': () => ['users:read.email'],
}

/** Slack may give fewer items than were asked for, so callers have to follow the cursor. */
function page(name, items, { cursor = 0, limit = 100 }, most) {
  const end = Number(cursor) + Math.min(limit, most)
  return { [name]: items.slice(cursor, end), response_metadata: { next_cursor: end < items.length ? `${end}` : '' } }
}

/** The Web API's methods, on the state of one `FakeSlack`. */
export function methodsOf(slack) {
  function joined(id) {
    const channel = slack.channels.find((each) => each.id === id) ?? fail('channel_not_found')
    return channel.is_member ? channel : fail('not_in_channel')
  }
  function content({ text, blocks }) {
    if (text?.length > 4000) fail('msg_too_long')
    return areValidBlocks(JSON.parse(blocks)) ? { text, blocks: JSON.parse(blocks) } : fail('invalid_blocks')
  }
  function read(args, isWanted) {
    const { id } = joined(args.channel)
    const found = slack.messages
      .filter((message) => message.channel === id && Number(message.ts) > Number(args.oldest ?? 0) && isWanted(message))
      .map((message) => ({ ...message, metadata: args.include_all_metadata === 'true' ? message.metadata : undefined }))
    return page('messages', found.reverse(), args, 200)
  }

  return {
    'auth.test': () => ({ team: 'Acme', team_id: TEAM, user: 'holdpoint', user_id: BOT.user, bot_id: BOT.bot_id }),
    'apps.connections.open': () => ({ url: `${slack.url.replace('http', 'ws')}/link` }),
    'views.open': ({ trigger_id: trigger, view }) => {
      const { user, at } = slack.triggers.get(trigger) ?? fail('invalid_trigger_id')
      slack.triggers.delete(trigger)
      if (Date.now() - at > slack.patienceMs) fail('expired_trigger_id')
      if (!isValidView(JSON.parse(view))) fail('invalid_arguments')
      slack.views.set(user, { id: `V${trigger}`, ...JSON.parse(view) })
    },
    'chat.postMessage': (args) => {
      const { id: channel } = joined(args.channel)
      const metadata = args.metadata && JSON.parse(args.metadata)
      const { ts } = slack.add({
        ...BOT,
        channel,
        ...content(args),
        thread_ts: args.thread_ts,
        metadata: /^\w+$/.test(metadata?.event_type ?? '') ? metadata : undefined,
      })
      return { channel, ts }
    },
    'chat.update': (args) => {
      const { id } = joined(args.channel)
      const message = slack.messages.find(({ channel, ts }) => channel === id && ts === args.ts)
      if (message?.bot_id !== BOT.bot_id) fail(message ? 'cant_update_message' : 'message_not_found')
      Object.assign(message, content(args))
    },
    'chat.postEphemeral': (args) => {
      slack.ephemerals.push({ channel: joined(args.channel).id, user: args.user, ...content(args) })
    },
    'conversations.open': ({ users }) => {
      const id = `D${(slack.users.get(users) ?? fail('user_not_found')).id}`
      if (!slack.channels.some((channel) => channel.id === id)) slack.channels.push({ id, is_member: true })
      return { channel: { id } }
    },
    'conversations.history': (args) => read(args, (message) => !message.thread_ts),
    'conversations.replies': (args) => read(args, (message) => [message.ts, message.thread_ts].includes(args.ts)),
    'users.conversations': (args) => {
      const channels = slack.channels.filter(({ name, is_member: isMember }) => name && isMember)
      return page('channels', channels, args, 1)
    },
    'users.info': (args) => {
      const user = slack.users.get(args.user) ?? fail('user_not_found')
      return { user: slack.scopes.includes('users:read.email') ? user : { ...user, profile: {} } }
    },
    'users.lookupByEmail': ({ email }) => ({
      user: [...slack.users.values()].find(({ profile }) => profile.email === email) ?? fail('users_not_found'),
    }),
  }
}
