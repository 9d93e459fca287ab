import { Ajv2020 } from 'ajv/dist/2020.js'

/** Closes each object, so that a field which the document leaves out is a fault too. */
function closed(schema) {
  return JSON.parse(JSON.stringify(schema), (_key, value) =>
    value?.type === 'object' && value.properties ? { additionalProperties: false, ...value } : value,
  )
}

/** Holds real requests and answers to an OpenAPI document, and remembers the operations that it has seen succeed. */
export class Contract {
  readonly succeeded = new Set()
  private readonly ajv = new Ajv2020({ allowUnionTypes: true, validateFormats: false })
  private readonly validators = new Map()

  constructor(readonly document) {}

  /** What in the exchange does not fit. A route that the document does not have must answer with a problem. */
  faultsOf(method, url, sent, { status, headers, body }) {
    const { paths, components } = this.document
    const path = Object.keys(paths).find((path) =>
      new RegExp(`^${path.replace(/\{\w+\}/g, '[^/?]*')}(\\?|$)`).test(url),
    )
    const operation = paths[path!]?.[method.toLowerCase()]
    const type = headers.get('content-type').split(';')[0]
    const schema = (operation?.responses[status] ?? components.responses.Problem).content[type]?.schema
    if (!schema) return [`${status} ${type} is not described`]
    const faults = this.check(schema, type === 'application/jsonl' ? JSON.parse(body.split('\n')[0]) : body)
    if (status >= 300) return faults
    this.succeeded.add(operation.operationId)
    if (typeof sent !== 'object') return faults
    return [...faults, ...this.check(operation.requestBody.content['application/json'].schema, sent)]
  }

  private check(schema, value) {
    if (!this.validators.has(schema)) this.validators.set(schema, this.ajv.compile(closed(schema)))
    const validate = this.validators.get(schema)
    return validate(value) ? [] : validate.errors
  }
}
