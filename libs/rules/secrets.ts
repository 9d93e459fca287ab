const MASK = '***'

/** Services echo credentials in their answers and errors: as they are, or escaped for JSON or a URL. */
export function withoutSecrets(text: string, secrets: (string | undefined)[]): string {
  return secrets
    .flatMap((secret) =>
      secret ? [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret.toWellFormed())] : [],
    )
    .reduce((masked, form) => masked.replaceAll(form, MASK), text)
}

/** As JSON, with the secrets masked in every string and key. Masking the JSON's own text could break it. */
export function jsonWithoutSecrets(value: unknown, secrets: (string | undefined)[]): string | undefined {
  if (!secrets.some(Boolean)) return JSON.stringify(value)
  return JSON.stringify(value, (_key, item: unknown) => {
    if (typeof item === 'string') return withoutSecrets(item, secrets)
    if (typeof item !== 'object' || item === null) return item
    const isClean = Object.keys(item).every((key) => withoutSecrets(key, secrets) === key)
    return isClean
      ? item
      : Object.fromEntries(Object.entries(item).map(([key, inner]) => [withoutSecrets(key, secrets), inner]))
  })
}
