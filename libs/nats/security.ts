import { createPrivateKey, X509Certificate } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { checkServerIdentity, type PeerCertificate } from 'node:tls'
import { credsAuthenticator, type Authenticator, type ConnectionOptions } from 'nats'
import { HoldpointError, messageOf, type NatsFiles } from '#protocol'

/** How one user's connection is encrypted and proved. The environment supplies the files that are not given. */
export function securityOptions(servers: string[], user: string, files: NatsFiles = {}): ConnectionOptions {
  const {
    caFile = process.env.HOLDPOINT_NATS_CA || undefined,
    certFile = process.env.HOLDPOINT_NATS_CERT || undefined,
    keyFile = process.env.HOLDPOINT_NATS_KEY || undefined,
    credsFile = process.env.HOLDPOINT_NATS_CREDS || undefined,
  } = files
  if (!certFile !== !keyFile)
    throw new HoldpointError('usage', 'A client certificate needs both HOLDPOINT_NATS_CERT and HOLDPOINT_NATS_KEY')
  if (caFile) load('CA certificate', caFile, (text) => new X509Certificate(text))
  if (certFile && keyFile) {
    const certificate = load('client certificate', certFile, (text) => new X509Certificate(text))
    if (!certificate.checkPrivateKey(load('client key', keyFile, createPrivateKey)))
      throw new HoldpointError('usage', `${keyFile} is not the key of the certificate ${certFile}`)
  }

  // The library ignores the scheme. Unless it is given `tls`, it sends the password to a server that offers none.
  const needsTls = Boolean(caFile || certFile) || servers.some((server) => /^tls:/i.test(server))
  // It reads the files again at each reconnection, so a renewed certificate needs no restart.
  const tls = { caFile, certFile, keyFile, checkServerIdentity: namesOneOf(servers) }
  return {
    ...(needsTls && { tls }),
    ...(credsFile && { authenticator: load('credentials', credsFile.split('{user}').join(user), readCredentials) }),
  }
}

function load<Value>(what: string, file: string, parse: (text: string) => Value): Value {
  try {
    return parse(readFileSync(file, 'utf8'))
  } catch (cause) {
    throw new HoldpointError('usage', `Cannot use ${file} as the ${what} for NATS: ${messageOf(cause)}`, { cause })
  }
}

function readCredentials(text: string): Authenticator {
  const authenticator = credsAuthenticator(Buffer.from(`${text.replaceAll('\r', '').trim()}\n`))
  // It parses the file only when it is first used.
  authenticator('nonce')
  return authenticator
}

/** The library gives Node no name for a server that is addressed by its IP, and Node would then expect `localhost`. */
function namesOneOf(servers: string[]): (name: string, certificate: PeerCertificate) => Error | undefined {
  return (_name, certificate) => {
    const hosts = servers.map((server) => new URL(server.replace(/^(\w+:\/\/)?/, 'http://')).hostname)
    const faults = hosts.map((host) => checkServerIdentity(host.replace(/^\[|\]$/g, ''), certificate))
    return faults.includes(undefined) ? undefined : faults[0]
  }
}
