const conditions = new Set<() => boolean>()

/** The process is ready only while `condition` holds. Gives the function that withdraws it. */
export function readyWhile(condition: () => boolean): () => void {
  conditions.add(condition)
  return () => void conditions.delete(condition)
}

/** A process that has stated no condition yet has not begun to start. */
export function isReady(): boolean {
  return conditions.size > 0 && [...conditions].every((holds) => holds())
}
