// Compiled against the installed package. Each `@ts-expect-error` fails the compilation unless its line is an error.
import { ActionPendingError, allow, ask, connect, defineConfig, deny, HoldpointError } from 'holdpoint'
import { z } from 'zod'

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false
/** `typeOf(value).is<Type>(true)` compiles only for exactly that type, and so not for `any`. */
declare function typeOf<Actual>(value: Actual): { is<Wanted>(same: Same<Actual, Wanted>): boolean }

export const config = defineConfig({
  agents: { bot: {} },
  approvers: { dana: { groups: ['finance'] } },
  tools: {
    'refund.issue': {
      input: z.object({ orderId: z.string(), amount: z.number(), currency: z.string().default('USD') }),
      summary: (input) => String(typeOf(input.amount).is<number>(true)),
    },
    'refund.void': {
      input: z.object({ orderId: z.string(), at: z.coerce.date() }),
      // @ts-expect-error: this tool has no amount
      summary: (input) => input.amount,
    },
    'notes.add': { record: ['id'], summary: (input) => input.anything },
  },
  policy: {
    rules: [
      allow('refund.issue', { when: ({ input }) => typeOf(input.currency).is<string>(true) }),
      ask('refund.void', { when: ({ input }) => typeOf(input.at).is<string>(true), approvers: ['finance'] }),
      deny('refund.*', { when: ({ input }) => typeOf(input.orderId).is<string>(true) }),
      allow('notes.add', { when: ({ input }) => input.anything === 1 }),
      allow('orders.*', { when: ({ input, user }) => input.owner === user }),
      // @ts-expect-error: a mistyped field
      allow('refund.issue', { when: ({ input }) => input.amuont < 5 }),
      // @ts-expect-error: not every tool that matches has an amount
      deny('refund.*', { when: ({ input }) => input.amount > 5 }),
      // @ts-expect-error: `when` gives a boolean
      allow('refund.issue', { when: ({ input }) => input.amount }),
      // @ts-expect-error: only `allow` has limits
      ask('refund.issue', { maxCalls: 1 }),
    ],
  },
})

defineConfig({ agents: {}, policy: { rules: [allow('a', { when: ({ input }) => input.anything === 1 })] } })
// @ts-expect-error: a mistyped key
defineConfig({ agents: {}, policy: { rules: [] }, actionTtl: 1 })
// @ts-expect-error: a mistyped key of a tool
defineConfig({ agents: {}, tools: { a: { input: z.string(), sumary: () => '' } }, policy: { rules: [] } })
// @ts-expect-error: not a schema
defineConfig({ agents: {}, tools: { a: { input: { amount: 'number' } } }, policy: { rules: [] } })

const gate = await connect<typeof config>()
const user = 'sam'
const currency = await gate.run({ tool: 'refund.issue', input: { orderId: 'A', amount: 1 }, user }, ({ input }) => {
  // @ts-expect-error: a mistyped field
  void input.amuont
  return input.currency
})
typeOf(currency).is<string>(true)
// @ts-expect-error: a field of the wrong type
await gate.run({ tool: 'refund.issue', input: { orderId: 'A', amount: '1' }, user }, () => {})
// @ts-expect-error: a missing field
await gate.prepareAction({ tool: 'refund.issue', input: { orderId: 'A' }, user })
// @ts-expect-error: no user
await gate.check({ tool: 'orders.read', input: {} })
await gate.run({ tool: 'orders.read', input: { id: 1 }, user }, ({ input }) => typeOf(input.id).is<number>(true))
await gate.run({ tool: 'notes.add', input: { id: 1 }, user }, ({ input }) => typeOf(input.id).is<number>(true))

const plain = await connect()
await plain.run({ tool: 'a', input: { id: 1 }, user }, ({ input }) => typeOf(input.id).is<number>(true))
await plain.run({ tool: 'a', input: { at: new Date() }, user }, ({ input }) => typeOf(input.at).is<string>(true))
await plain.executeCapability('capability', undefined, ({ input }) => input.anything)

const tools = gate.guard(
  { 'refund.issue': async (input: { orderId: string; amount: number }) => input.amount },
  { user },
)
typeOf(await tools['refund.issue']({ orderId: 'A', amount: 1 }, { idempotencyKey: 'k' })).is<number>(true)
// @ts-expect-error: a missing field
await tools['refund.issue']({ orderId: 'A' })

const prepared = await gate.resumeAction('id')
// @ts-expect-error: only a ready action has a capability
void prepared.capability
if (prepared.status === 'ready') await gate.executeCapability(prepared.capability, { id: 1 }, ({ input }) => input.id)
// @ts-expect-error: not a decision
await gate.resolveActionApproval('id', { decision: 'approve' })

declare const error: unknown
if (error instanceof ActionPendingError) typeOf(error.actionId).is<string>(true)
// @ts-expect-error: not a code
if (error instanceof HoldpointError && error.code === 'denied') throw error
