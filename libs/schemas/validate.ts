import type { StandardSchemaV1 } from '@standard-schema/spec'
import { z } from 'zod'
import { errorWithIssues, formatPath, type ErrorCode, type Issue } from '#protocol'

export function issuesOf(issues: readonly StandardSchemaV1.Issue[], root: PropertyKey[] = []): Issue[] {
  return issues.map(({ path = [], message }) => {
    const keys = path.map((step) => (typeof step === 'object' ? step.key : step))
    return { path: formatPath([...root, ...keys]), message }
  })
}

const compiledSchemas = new WeakMap<z.ZodType, z.ZodType>()

/** For a schema that every call passes. Compiling takes a millisecond or so, so it waits for the first use. */
export function compiled<Schema extends z.ZodType>(schema: Schema): Schema {
  return compiledSchemas.getOrInsertComputed(schema, () => z.compile(schema)) as Schema
}

export function validate<Output>(
  schema: z.ZodType<Output>,
  value: unknown,
  lead = 'The request is invalid',
  code: ErrorCode = 'invalid_request',
): Output {
  const result = schema.safeParse(value)
  if (result.success) return result.data
  // zod reports a bad record key as "Invalid key", with the cause one level down.
  const causes = result.error.issues.flatMap((issue) =>
    issue.code === 'invalid_key' ? issue.issues.map(({ message }) => ({ path: issue.path, message })) : issue,
  )
  throw errorWithIssues(code, lead, issuesOf(causes))
}
