import type { Sender } from '#protocol'

/** One call, as a handler gets it: in a batch, already checked against its operation's roles and schema. */
export interface Call<Data = unknown, From extends Sender = Sender> {
  id: string
  operation: string
  sender: From
  data: Data
  /** On `performance.now()`'s clock. Nobody is waiting after it. */
  deadline: number
  answer(data: unknown): void
  /** An `unavailable` error is not sent: the call is forgotten, so that the sender's retry is handled afresh. */
  fail(error: unknown): void
}

/** One event from a file stream. It comes again until it is acknowledged. */
export interface Delivery {
  subject: string
  data: Uint8Array
  /** Until this is called, its redeliveries are passed over. */
  finish(isAcknowledged: boolean): void
}

/** Acknowledges each event that `handle` deals with. One that it throws on comes again. */
export function settleEach(deliveries: Delivery[], handle: (delivery: Delivery) => Promise<void>): void {
  for (const delivery of deliveries) {
    handle(delivery).then(
      () => delivery.finish(true),
      () => delivery.finish(false),
    )
  }
}

/** Answers each call as soon as it is done, so that a slow one holds up no other. */
export function answerEach<Each extends Call>(calls: Each[], handle: (call: Each) => Promise<unknown>): void {
  for (const call of calls) {
    handle(call).then(
      (data) => call.answer(data),
      (error: unknown) => call.fail(error),
    )
  }
}
