import { KeyValue, type JetStream } from '#nats'
import {
  assignmentBucket,
  claimBucket,
  grantBucket,
  holdStream,
  outputStream,
  resultStream,
  signInBucket,
  signOutBucket,
} from '#topology'

/** Every receipt stream that an agent has written to, whether or not the server shows its log. */
export async function assignedStreams(jetStream: JetStream): Promise<string[]> {
  return (await KeyValue.open(jetStream, assignmentBucket)).values()
}

/**
 * Makes now what the services make at first use. A cluster places no new stream while one of its servers is down, and a
 * single server may have passed over one at its start, which a reader or a backup would then miss.
 */
export async function provision(jetStream: JetStream, streams: string[]): Promise<void> {
  const buckets = [assignmentBucket, claimBucket, grantBucket, signInBucket, signOutBucket]
  await Promise.all([
    ...buckets.map((bucket) => KeyValue.open(jetStream, bucket)),
    ...[holdStream, outputStream, ...streams.map(resultStream)].map((stream) => jetStream.ensureStream(stream)),
  ])
}
