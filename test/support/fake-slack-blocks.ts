/** Every text object within some blocks. */
export function textsIn(value) {
  if (typeof value !== 'object' || value === null) return []
  return ['plain_text', 'mrkdwn'].includes(value.type) ? [value] : Object.values(value).flatMap(textsIn)
}

/** What a person reads in a message. */
export function shown({ blocks }) {
  const entities = { '&lt;': '<', '&gt;': '>', '&amp;': '&' }
  return textsIn(blocks)
    .map(({ text }) => text.replace(/&(lt|gt|amp);/g, (entity) => entities[entity]))
    .join('\n')
}

export function buttonsOf({ blocks }) {
  return blocks.flatMap((block) => (block.type === 'actions' ? block.elements : []))
}

/** Whether Slack would notify anyone because of what a message says. */
export function pings({ text, blocks }) {
  const parsed = [{ text }, ...textsIn(blocks).filter(({ type }) => type === 'mrkdwn')]
  return parsed.some((each) => /<(@|!(?!date))|@(here|channel|everyone)/.test(each.text))
}

const within = (text, most) => typeof text === 'string' && text.length > 0 && text.length <= most && text.isWellFormed()
const isPlain = (object, most) => object?.type === 'plain_text' && within(object.text, most)
const each = (list, most, check) => list?.length > 0 && list.length <= most && list.every(check)

const rules = {
  header: ({ text }) => isPlain(text, 150),
  section: ({ text, fields }) =>
    (text || fields) &&
    (!text || within(text.text, 3000)) &&
    (!fields || each(fields, 10, (field) => within(field.text, 2000))),
  context: ({ elements }) => each(elements, 10, ({ text }) => within(text, 3000)),
  actions: ({ elements }) =>
    each(elements, 25, ({ text, value, action_id: id }) => isPlain(text, 75) && within(value, 2000) && within(id, 255)),
  input: ({ label, element }) => isPlain(label, 2000) && (element.max_length ?? 0) <= 3000,
}

/** Block Kit's documented limits. */
export function areValidBlocks(blocks, most = 50) {
  return each(blocks, most, (block) => rules[block.type]?.(block))
}

export function isValidView({ title, submit, blocks, private_metadata: metadata = '' }) {
  return isPlain(title, 24) && isPlain(submit, 24) && metadata.length <= 3000 && areValidBlocks(blocks, 100)
}
