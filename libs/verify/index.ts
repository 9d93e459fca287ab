// What `import 'holdpoint/verify'` gives: the checks of `holdpoint receipts verify`, which need no gate.
import { hashInput } from '#config'

export type { Tip, Verification } from '#protocol'
export { readAnchorFile, verifyExport, verifyProof, type ProofVerification } from '#receipts'

/** The `inputHash` that a receipt holds for this input. */
export function inputHashOf(input: unknown): string {
  return hashInput(input).hash
}
