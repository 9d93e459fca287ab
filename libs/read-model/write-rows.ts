import type { Database } from './database.js'
import type { Position } from './stream-rows.js'
import { valuesOf, WRITE, type Row } from './write-statement.js'

/** The embedded server takes time by the square of a statement's size. A real one gets all rows in one statement. */
const EMBEDDED_ROWS = 400

/** Gives false, and writes nothing, unless the stream's stored position is still `from`. */
export async function writeRows<Source>(
  database: Database,
  { stream, from, to }: { stream: string; from: Position; to: Position & { mac: string } },
  sources: Source[],
  rowOf: (source: Source) => Row,
): Promise<boolean> {
  const most = database.isEmbedded ? EMBEDDED_ROWS : Infinity
  const writeAll = async (query: Database['query']): Promise<boolean> => {
    for (let start = 0; start === 0 || start < sources.length; start += most) {
      const position = [stream, start === 0 ? from.hash : to.hash, to.commit, to.seq, to.hash, to.mac]
      const values = valuesOf(sources.slice(start, start + most).map(rowOf))
      if ((await query(WRITE, [...position, ...values])).length === 0) return false
    }
    return true
  }
  return sources.length > most ? database.transaction(writeAll) : writeAll(database.query.bind(database))
}
