import { z } from 'zod'
import { NO_TENANT, type Person } from '#lifecycle'
import { HoldpointError } from '#protocol'
import { failureOf, withinTime, type Contact } from '#rules'
import { label, validate } from '#schemas'
import { emailAddress } from './fields.js'
import type { Settings } from './schema.js'

export type KnownPerson = Person & Contact

/** What a channel has established about someone. An email address must be one that was verified. */
export type Identity = Contact & { name?: string }

export const contactFields = ['email', 'slack', 'auth0'] as const

const directoryEntry = z
  .object({
    email: emailAddress.nullish(),
    slack: label.nullish(),
    auth0: label.nullish(),
    groups: label.array().nullish(),
  })
  .nullish()

const fold = (name: string): string => name.trim().toLowerCase()

/** Who is who. Whatever name or channel someone comes by, they come out as one person. */
export class People {
  /** By name and by each contact, without regard to letter case. */
  private readonly listed = new Map<string, KnownPerson>()
  private readonly groups = new Map<string, KnownPerson[]>()
  /** For each list of members, who is bound to each tenant; and under `undefined`, who is bound to none. */
  private readonly byTenant = new WeakMap<KnownPerson[], Map<string | undefined, KnownPerson[]>>()
  readonly everyone: KnownPerson[]

  constructor(private readonly settings: Settings) {
    this.everyone = Object.entries(settings.approvers).map(([name, entry]) =>
      personOf({ name, isListed: true, ...entry }),
    )
    for (const person of this.everyone) {
      for (const alias of [person.name, ...person.aliases!]) this.listed.set(fold(alias), person)
      for (const group of person.groups!) this.groups.getOrInsert(group, []).push(person)
    }
  }

  /** The configured approver who goes by this name, email address or id. */
  named(name: string): KnownPerson | undefined {
    return this.listed.get(fold(name))
  }

  /** The configured approvers that a rule means by a name or a group. */
  membersOf(nameOrGroup: string): KnownPerson[] | undefined {
    return Object.hasOwn(this.settings.approvers, nameOrGroup)
      ? [this.named(nameOrGroup)!]
      : this.groups.get(nameOrGroup)
  }

  /** Those of `everyone`, or of what `membersOf` gave, who may decide for this tenant. The others cost no time. */
  within(members: KnownPerson[], tenant: string | undefined): KnownPerson[] {
    let index = this.byTenant.get(members)
    if (!index) {
      this.byTenant.set(members, (index = new Map<string | undefined, KnownPerson[]>()))
      for (const person of members)
        for (const own of person.tenants ?? [undefined]) index.getOrInsert(own, []).push(person)
    }
    return [...(index.get(undefined) ?? []), ...(index.get(tenant ?? NO_TENANT) ?? [])]
  }

  /** A configured approver, or else whoever the directory knows by this name in this tenant. */
  async find(user: string, tenant: string | undefined): Promise<KnownPerson | undefined> {
    const listed = this.named(user)
    const entry = listed ? undefined : await this.askDirectory(user, tenant)
    if (!entry) return listed
    const contact = {
      email: entry.email ?? undefined,
      slack: entry.slack ?? undefined,
      auth0: entry.auth0 ?? undefined,
    }
    const same = contactFields.map((field) => contact[field] && this.named(contact[field])).find(Boolean)
    if (same) return { ...same, aliases: [...same.aliases!, user] }
    // A group in the directory cannot pass for a configured approver, or for the marks that rules reserve.
    const groups = entry.groups?.filter((group) => !this.named(group) && !/^(\*|requester(:.*)?)$/.test(group))
    return personOf({ name: user, groups, tenants: [tenant ?? NO_TENANT], ...contact })
  }

  /**
   * Who this is, in the matter of one action: a configured approver, the action's own user, or someone whom a relay has
   * named. If they are its user under another name, their aliases say so.
   */
  async identify(
    identity: Identity,
    { user, tenant }: { user: string; tenant?: string },
  ): Promise<KnownPerson | undefined> {
    const requester = await this.find(user, tenant)
    const { name } = identity
    const candidates = [...contactFields.map((field) => this.named(identity[field] ?? '')), requester]
    const person =
      name === undefined
        ? candidates.find((each) => each && isProven(each, identity))
        : ((await this.find(name, tenant)) ?? { name })
    const isRequester =
      person && requester && [person.name, ...(person.aliases ?? [])].some((alias) => answersTo(requester, alias))
    return isRequester ? { ...requester, groups: [...(requester.groups ?? []), ...(person.groups ?? [])] } : person
  }

  private async askDirectory(user: string, tenant: string | undefined): Promise<z.output<typeof directoryEntry>> {
    const { directory, policyTimeoutMs } = this.settings
    try {
      return validate(
        directoryEntry,
        await withinTime(directory?.({ user, tenant }), policyTimeoutMs),
        'gave a bad entry',
      )
    } catch (cause) {
      throw new HoldpointError('directory_failed', `The directory ${failureOf(cause)}`, { cause })
    }
  }
}

function personOf(person: KnownPerson): KnownPerson {
  return { aliases: contactFields.flatMap((field) => person[field] ?? []), ...person }
}

function answersTo({ name, aliases = [] }: Person, alias: string): boolean {
  return [name, ...aliases].some((own) => fold(own) === fold(alias))
}

/** Where a person has an id at the provider that vouches for them, it must be that id; an email address is not enough. */
function isProven(person: Contact, identity: Contact): boolean {
  const id = (['slack', 'auth0'] as const).find((field) => person[field] !== undefined && identity[field] !== undefined)
  if (id) return person[id] === identity[id]
  return person.email !== undefined && identity.email !== undefined && fold(person.email) === fold(identity.email)
}
