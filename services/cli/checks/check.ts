import { messageOf } from '#protocol'

/** One finding about a deployment. One that has a remedy and is `ok` all the same is advice. */
export interface Check {
  area: string
  check: string
  ok: boolean
  detail: string
  remedy?: string
}

/** Gives the functions that write the checks of one area. */
export function checksOf(area: string): {
  pass: (check: string, detail: string) => Check
  advise: (check: string, detail: string, remedy: string) => Check
  fail: (check: string, cause: unknown, remedy: string) => Check
} {
  return {
    pass: (check, detail) => ({ area, check, ok: true, detail }),
    advise: (check, detail, remedy) => ({ area, check, ok: true, detail, remedy }),
    fail: (check, cause, remedy) => ({ area, check, ok: false, detail: messageOf(cause), remedy }),
  }
}
