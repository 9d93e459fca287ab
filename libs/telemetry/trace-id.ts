/** An action's id ends in 24 digits of a keyed hash. They are its trace's id, so no service stores or passes on a context. */
export function traceIdOf(actionId: string): string {
  return actionId.slice(-24).padStart(32, '0')
}
