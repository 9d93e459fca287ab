import { randomInt } from 'node:crypto'
import { Injectable } from '@nestjs/common'
import { failureOf } from '#rules'
import { isSame, type Ticket } from '#keys'
import { HoldpointError } from '#protocol'
import { Runtime } from '#service'
import { SEND_CODE_OPERATION } from '#topology'
import { Tally } from './tally.js'

const DIGITS = 8
const TRIES_PER_CODE = 5
const CODES_PER_ADDRESS = 5
const SEND_TIMEOUT_MS = 30_000

/** It is sealed in a cookie, so a code works only in the browser that asked for it. */
export interface Challenge {
  email: string
  code: string
  next: string
}

/** Sign-in by an emailed code. */
@Injectable()
export class Codes {
  constructor(
    private readonly runtime: Runtime,
    private readonly tally: Tally,
  ) {}

  /** It does not wait for the look-up or the mail, so neither the answer nor its timing says whether the address is known. */
  async challenge(email: string, next: string, addressOnFile: () => Promise<string | undefined>): Promise<Challenge> {
    await this.tally.limit('codes', email.toLowerCase(), CODES_PER_ADDRESS)
    const code = String(randomInt(10 ** DIGITS)).padStart(DIGITS, '0')
    addressOnFile()
      .then((to) => to && this.runtime.caller.call(SEND_CODE_OPERATION, JSON.stringify({ to, code }), SEND_TIMEOUT_MS))
      .catch((cause: unknown) => this.runtime.onFailure(`Sending a sign-in code ${failureOf(cause)}`, cause))
    return { email, code, next }
  }

  /** A try is counted before it is compared, so guesses made at the same moment gain nothing. */
  async spend({ id, code }: Ticket<Challenge>, typed: string): Promise<void> {
    if (!(await this.tally.take('tries', id, TRIES_PER_CODE)))
      throw new HoldpointError('overloaded', 'That code has had too many tries. Ask for a new one.')
    if (!isSame(typed.replace(/[\s-]/g, ''), code)) throw new HoldpointError('forbidden', 'That is not the code.')
    if (!(await this.tally.take('spent', id)))
      throw new HoldpointError('forbidden', 'That code has been used. Ask for a new one.')
  }
}
