import type { Database } from './database.js'
import type { Position } from './stream-rows.js'
import { valuesOf, WRITE, type Row } from './write-statement.js'

/** The embedded server takes time by the square of a statement's size, and encoding one holds up the event loop. */
const ROWS_PER_STATEMENT = 400

/** Gives false, and writes nothing, unless the stream's stored position is still `from`. */
export async function writeRows<Source>(
  database: Database,
  { stream, from, to }: { stream: string; from: Position; to: Position & { mac: string } },
  sources: Source[],
  rowOf: (source: Source) => Row,
): Promise<boolean> {
  const writeAll = async (session: Pick<Database, 'query'>): Promise<boolean> => {
    for (let start = 0; start === 0 || start < sources.length; start += ROWS_PER_STATEMENT) {
      const position = [stream, start === 0 ? from.hash : to.hash, to.commit, to.seq, to.hash, to.mac]
      const values = valuesOf(sources.slice(start, start + ROWS_PER_STATEMENT).map(rowOf))
      if ((await session.query(WRITE, [...position, ...values])).length === 0) return false
    }
    return true
  }
  if (sources.length <= ROWS_PER_STATEMENT) return writeAll(database)
  return database.withActions(({ manager }) => manager.transaction(writeAll))
}
