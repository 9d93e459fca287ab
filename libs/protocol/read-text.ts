/** The text of a body, or nothing if it is longer than `maxBytes`, in which case the rest is not read. */
export async function readText(
  chunks: AsyncIterable<Uint8Array> | Uint8Array[],
  maxBytes: number,
): Promise<string | undefined> {
  const read: Uint8Array[] = []
  let length = 0
  for await (const chunk of chunks) {
    if ((length += chunk.length) > maxBytes) return undefined
    read.push(chunk)
  }
  return new Blob(read as Uint8Array<ArrayBuffer>[]).text()
}
