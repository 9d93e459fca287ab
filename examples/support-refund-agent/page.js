const escape = (value) => String(value).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)

/** A refund for its approver. All of it comes from a customer or a model, so all of it is escaped. */
export function page({ actionId, status, user, input, reference }) {
  const facts = Object.entries({ status, customer: user, ...input, reference }).filter(
    ([, value]) => value !== undefined,
  )
  const rows = facts.map(([name, value]) => `<dt>${escape(name)}</dt><dd>${escape(value)}</dd>`)
  return `<!doctype html><html lang="en"><title>Refund ${escape(actionId)}</title><h1>Refund</h1><dl>${rows.join('')}</dl></html>`
}
