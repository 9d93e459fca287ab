# See docs/containers.md.
name: holdpoint

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']

x-image: &image
  <<: *confined
  build: { context: ., dockerfile: deploy/Dockerfile }
  init: true
  read_only: true

x-config: &config ${HOLDPOINT_CONFIG:-./examples/refund/holdpoint.config.ts}:/etc/holdpoint/holdpoint.config.ts:ro

x-service: &service
  <<: *image
  restart: unless-stopped
  # Raise it if a hosted tool may run for longer.
  stop_grace_period: 60s
  environment: &environment
    NATS_URL: nats://nats:4222
    HOLDPOINT_METRICS_SECRET: ${HOLDPOINT_METRICS_SECRET:-}
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 10s
    start_period: 5m
  # The others wait on the ledger, so it stops last.
  depends_on:
    nats: { condition: service_healthy }
    action-ledger: { condition: service_healthy }

x-postgres: &postgres
  <<: *confined
  image: postgres:17-bookworm
  user: postgres

services:
  policy:
    <<: *service
    command: serve policy --json --admin-host 0.0.0.0 --admin-port 9464
    volumes: ['policy-keys:/var/lib/holdpoint:ro', *config]

  approval-broker:
    <<: *service
    command: serve approval-broker --json --admin-host 0.0.0.0 --admin-port 9464
    volumes: ['approval-broker-keys:/var/lib/holdpoint:ro', *config]

  capability-executor:
    <<: *service
    command: serve capability-executor --json --admin-host 0.0.0.0 --admin-port 9464
    volumes: ['capability-executor-keys:/var/lib/holdpoint:ro', *config]

  action-ledger:
    <<: *service
    command: serve action-ledger --json --admin-host 0.0.0.0 --admin-port 9464
    volumes: ['action-ledger-keys:/var/lib/holdpoint:ro', *config]
    environment:
      <<: *environment
      DATABASE_URL: postgresql://holdpoint:${POSTGRES_PASSWORD:?set it to letters and digits}@postgres/holdpoint
    networks: [default, database]
    depends_on:
      nats: { condition: service_healthy }
      reader: { condition: service_completed_successfully }
      postgres: { condition: service_healthy }

  gateway:
    <<: *service
    command: serve gateway --json --host 0.0.0.0 --admin-host 0.0.0.0 --admin-port 9464
    volumes: ['gateway-keys:/var/lib/holdpoint:ro', *config]
    environment:
      <<: *environment
      DATABASE_URL: postgresql://holdpoint_reader:${POSTGRES_READER_PASSWORD:?set it to letters and digits}@postgres/holdpoint
    networks: [default, database]
    ports: ['127.0.0.1:7420:7420']

  # For `docker compose run`: backups, restores and recovery, which need a key that no service has.
  admin:
    <<: *image
    profiles: [admin]
    environment: *environment
    volumes: ['keys:/var/lib/holdpoint:ro', *config]
    depends_on:
      nats: { condition: service_healthy }

  # Makes the keys if there are none, and hands each service its own.
  setup:
    <<: *image
    entrypoint: [sh, -ec]
    command:
      - |
        umask 077
        holdpoint --data /var/lib/holdpoint keys init
        holdpoint --data /var/lib/holdpoint keys split /var/lib/split
        holdpoint --data /var/lib/holdpoint nats config --store /var/lib/nats \
          --listen 0.0.0.0:4222 --monitor 127.0.0.1:8222 > /var/lib/nats/nats.conf
    network_mode: none
    volumes:
      - keys:/var/lib/holdpoint
      - nats:/var/lib/nats
      - gateway-keys:/var/lib/split/gateway
      - policy-keys:/var/lib/split/policy
      - approval-broker-keys:/var/lib/split/approval-broker
      - capability-executor-keys:/var/lib/split/capability-executor
      - action-ledger-keys:/var/lib/split/action-ledger

  nats:
    <<: *confined
    image: nats:2.10-alpine
    user: '1000:1000' # the user that `setup` runs as
    command: nats-server -c /var/lib/nats/nats.conf
    restart: unless-stopped
    ports: ['127.0.0.1:7421:4222']
    volumes: ['nats:/var/lib/nats']
    healthcheck: { test: wget -q -O /dev/null http://127.0.0.1:8222/healthz, interval: 5s, start_period: 5m }
    depends_on:
      setup: { condition: service_completed_successfully }

  postgres:
    <<: *postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: holdpoint
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    networks: [database]
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck: { test: pg_isready -h 127.0.0.1 -U holdpoint, interval: 5s, start_period: 5m }

  # Makes the gateway's database role. It runs before the ledger makes its tables, so that its grant covers them all.
  reader:
    <<: *postgres
    command: psql -X -h postgres -U holdpoint -f /etc/holdpoint/reader.sql
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
      POSTGRES_READER_PASSWORD: ${POSTGRES_READER_PASSWORD:?set it to letters and digits}
    networks: [database]
    volumes: ['./deploy/postgres/reader.sql:/etc/holdpoint/reader.sql:ro']
    depends_on:
      postgres: { condition: service_healthy }

networks:
  database: { internal: true }

volumes:
  keys: {}
  gateway-keys: {}
  policy-keys: {}
  approval-broker-keys: {}
  capability-executor-keys: {}
  action-ledger-keys: {}
  nats: {}
  postgres: {}
