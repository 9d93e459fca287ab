# See docs/deployment.md.
name: holdpoint

x-image: &image
  build: { context: ., dockerfile: deploy/Dockerfile }
  init: true

x-service: &service
  <<: *image
  restart: unless-stopped
  environment: &nats
    NATS_URL: nats://nats:4222
  volumes:
    - keys:/var/lib/holdpoint:ro
    - ${HOLDPOINT_CONFIG:-./examples/refund/holdpoint.config.ts}:/etc/holdpoint/holdpoint.config.ts:ro
  depends_on:
    nats: { condition: service_healthy }

x-service-with-database: &service-with-database
  <<: *service
  environment:
    <<: *nats
    DATABASE_URL: postgresql://holdpoint:${POSTGRES_PASSWORD:?set it to letters and digits}@postgres/holdpoint
  depends_on:
    nats: { condition: service_healthy }
    postgres: { condition: service_healthy }

services:
  policy: { <<: *service, command: serve policy }
  approval-broker: { <<: *service, command: serve approval-broker }
  capability-executor: { <<: *service, command: serve capability-executor }
  action-ledger: { <<: *service-with-database, command: serve action-ledger }
  gateway:
    <<: *service-with-database
    command: serve gateway --host 0.0.0.0
    ports: ['127.0.0.1:7420:7420']

  # Makes the keys if there are none, and writes the NATS configuration from them.
  setup:
    <<: *image
    entrypoint: [sh, -ec]
    command:
      - |
        umask 077
        holdpoint --data /var/lib/holdpoint keys init
        holdpoint --data /var/lib/holdpoint nats config --listen 0.0.0.0:4222 --store /var/lib/nats > /var/lib/nats/nats.conf
    volumes: ['keys:/var/lib/holdpoint', 'nats:/var/lib/nats']

  nats:
    image: nats:2.10-alpine
    user: '1000:1000' # the user that `setup` runs as
    command: nats-server -c /var/lib/nats/nats.conf
    restart: unless-stopped
    ports: ['127.0.0.1:7421:4222']
    volumes: ['nats:/var/lib/nats']
    healthcheck: { test: nc -z 127.0.0.1 4222, interval: 5s, start_period: 5m }
    depends_on:
      setup: { condition: service_completed_successfully }

  postgres:
    image: postgres:17-bookworm
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: holdpoint
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck: { test: pg_isready -h 127.0.0.1 -U holdpoint, interval: 5s, start_period: 5m }

volumes: { keys: {}, nats: {}, postgres: {} }
