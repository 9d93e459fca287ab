/** The paths of what a NATS server may ask for beside a password. */
export interface NatsFiles {
  /** The authority that signed the server's certificate, as PEM. Default: `HOLDPOINT_NATS_CA`, or else the public ones. */
  caFile?: string
  /** Default: `HOLDPOINT_NATS_CERT`. */
  certFile?: string
  /** Default: `HOLDPOINT_NATS_KEY`. */
  keyFile?: string
  /** For a server in operator mode. `{user}` stands for the user's name. Default: `HOLDPOINT_NATS_CREDS`. */
  credsFile?: string
}
