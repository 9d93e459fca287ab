import { KeyValue, type JetStream } from '#nats'
import {
  assignmentBucket,
  claimBucket,
  grantBucket,
  outputStream,
  resultStream,
  signInBucket,
  signOutBucket,
} from '#topology'

/** Makes now what the services make at first use, since a cluster places no new stream while one of its servers is down. */
export async function provision(jetStream: JetStream, streams: string[]): Promise<void> {
  const buckets = [assignmentBucket, claimBucket, grantBucket, signInBucket, signOutBucket]
  await Promise.all([
    ...buckets.map((bucket) => KeyValue.open(jetStream, bucket)),
    ...[outputStream, ...streams.map(resultStream)].map((stream) => jetStream.ensureStream(stream)),
  ])
}
