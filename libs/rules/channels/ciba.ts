export interface CibaConfig {
  issuer: string
  clientId: string
  clientSecret: string
}
