import { z } from 'zod'

const TEN_YEARS_MS = 10 * 366 * 24 * 3_600_000

export const duration = z.int().min(1).max(TEN_YEARS_MS)
export const delay = z.int().min(0).max(TEN_YEARS_MS)
export const emailAddress = z.email({ pattern: z.regexes.html5Email })

export function callback<Type>(message = 'must be a function'): z.ZodType<Type> {
  return z.custom<Type>((value) => typeof value === 'function', message)
}
